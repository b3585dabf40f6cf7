package netlab

import "fmt"

// Fan adds ports that all lead to one new namespace, which has no address and takes
// broadcasts from anyone. It is far quicker than a host for each.
func (s *Switch) Fan(name string, ports ...string) *Namespace {
	s.lab.t.Helper()
	far := s.lab.Namespace(name).quiet()
	far.Sysctl("net.ipv4.conf.all.rp_filter", "0")
	far.Sysctl("net.ipv4.conf.default.rp_filter", "0")
	var cables, ends, plugs []string
	for _, port := range ports {
		cables = append(cables, fmt.Sprintf("link add name %s arp off up type veth peer name %[1]s netns %s", port, far.path()))
		ends, plugs = append(ends, "link set dev "+port+" up"), append(plugs, "--", "add-port", Bridge, port)
	}
	s.IP(cables...)
	far.IP(ends...)
	s.Vsctl(plugs...)
	return far
}
