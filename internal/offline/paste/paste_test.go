package paste

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func TestRead(t *testing.T) {
	const printed = " cookie=0x0, duration=1.5s, table=%d, n_packets=0, priority=%d actions=drop\n"
	flow := func(table, priority int) string { return fmt.Sprintf(printed, table, priority) }
	long := " cookie=0x0, duration=806.968s, table=0, n_packets=0, n_bytes=0, priority=1,ip,nw_dst=10.0.0.1 actions=" + strings.Repeat("output:1,", 9) + "LOCAL"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("ip,actions=drop\r\n")
	require.NoError(t, err)

	// want has a switch's bridge in brackets, then LINE:TEXT for each entry, or just LINE.
	for name, c := range map[string]struct{ text, want string }{
		"UTF-16":            {utf16, "[] 1:ip,actions=drop"},
		"BOM and CR":        {"\ufeffip,actions=drop\rarp,actions=drop", "[] 1:ip,actions=drop 2:arp,actions=drop"},
		"comments":          {"# ip,actions=drop\n\narp,actions=drop # why\n// ip,actions=drop", "[] 3:arp,actions=drop"},
		"colours":           {"\x1b[36mip\x1b[0m \x1b[31mactions=\x1b[0mdrop", "[] 1:ip actions=drop"},
		"margins":           {"```\n> ip,actions=drop\n2. ip,actions=drop\n17: ip,actions=drop\n```", "[] 2:ip,actions=drop 3:ip,actions=drop 4:ip,actions=drop"},
		"quoted list":       {"\"ip,actions=drop\",\nadd('ip,actions=drop')", "[] 1:ip,actions=drop 2:ip,actions=drop"},
		"keywords":          {"add ip,actions=drop\nflow add ip,actions=drop\ngroup add group_id=1,bucket=actions=1\ndelete ip", "[] 1:ip,actions=drop 2:ip,actions=drop 4:ip"},
		"wrapped at commas": {"table=1, priority=9,\n   ip\n   actions=output:1,\n   output:2\nThat is all.", "[] 1:table=1, priority=9,ip actions=output:1,output:2"},
		"wrapped by a tty":  {long[:80] + "\n" + long[80:160] + "\n" + long[160:] + "\n$", "[] 1:" + long[1:]},
		"cut short":         {flow(0, 1)[:40] + "\n" + flow(0, 2), "[] 1 2"},

		"syslog":            {"May  4 10:00:01 a ovs-ofctl[7]: " + flow(0, 1) + "Jun  1 11:00:00 a ovs-ofctl[8]: " + flow(0, 2), "[] 1 2"},
		"hosts take turns":  {"n1: " + flow(0, 1) + "n2: " + flow(0, 1) + "n1: " + flow(0, 2), "[] 1 3 [] 2"},
		"logged headers":    {"n1 | NXST_FLOW reply (xid=0x4):\nn1 | " + flow(0, 1) + "n1 | NXST_FLOW reply (xid=0x4):\nn1 | " + flow(0, 1), "[] 2 [] 4"},
		"grep of files":     {"a.txt:3:priority=1,actions=1\nb.txt:priority=1,actions=2\na.txt:9: ip,actions=3", "[] 1:priority=1,actions=1 3:ip,actions=3 [] 2:priority=1,actions=2"},
		"quoted by a log":   {`time="10:00" level=info msg="duration=1s, ip actions=output:\"a\""`, `[] 1:duration=1s, ip actions=output:"a"`},
		"colons in a flow":  {"dl_src:00:00:00:00:00:aa,reg0[3]=1,actions=1", "[] 1:dl_src:00:00:00:00:00:aa,reg0[3]=1,actions=1"},
		"escaped breaks":    {`out: "NXST_FLOW reply:\n duration=1s, ip actions=1\n duration=1s, arp actions=2\n"`, "[] 1:duration=1s, ip actions=1 1:duration=1s, arp actions=2"},
		"lost breaks":       {"duration=1s, ip actions=1#012 duration=1s, arp actions=2 duration=1s, actions=3", "[] 1:duration=1s, ip actions=1 1:duration=1s, arp actions=2 1:duration=1s, actions=3"},
		"all in a variable": {`ovs-ofctl add-flow br0 "$FLOW"`, "[br0] 1:$FLOW"},

		"shell quoting":  {`$ sudo ovs-ofctl -O OpenFlow13 add-flow br0 in_port="p 1",actions='resubmit(,2)' >/dev/null`, "[br0] 1:in_port=p 1,actions=resubmit(,2)"},
		"smart quotes":   {"ovs-ofctl add-flow br0 “ip,actions=drop”", "[br0] 1:ip,actions=drop"},
		"continued":      {"ovs-ofctl add-flow br0 \\\n  \"ip, \\\nactions=drop\"\novs-ofctl add-flow br0 'arp,\n  actions=drop'", "[br0] 1:ip, actions=drop 4:arp,   actions=drop"},
		"one line":       {"ovs-ofctl add-flow a ip,actions=1 && ovs-ofctl add-flow b ip,actions=2; ovs-ofctl add-flow a actions=3", "[a] 1:ip,actions=1 1:actions=3 [b] 1:ip,actions=2"},
		"root's prompt":  {"# ovs-ofctl add-flow br0 ip,actions=drop", "[br0] 1:ip,actions=drop"},
		"commented out":  {"# ovs-ofctl add-flow br0 ip,actions=1\novs-ofctl add-flow br0 ip,actions=2", "[br0] 2:ip,actions=2"},
		"Mininet":        {"mininet> sh ovs-ofctl add-flow s1 actions=1\nmininet> dpctl add-flow actions=2", "[s1] 1:actions=1 [] 2:actions=2"},
		"here document":  {"ovs-ofctl add-flow br0 actions=1\novs-ofctl add-flows br0 - <<'EOF'\nip,actions=2\nEOF", "[br0] 1:actions=1 3:ip,actions=2"},
		"piped":          {"echo 'ip,actions=2' | ovs-ofctl add-flows br0 -", "[br0] 1:ip,actions=2"},
		"two hosts":      {"me@a:~$ ovs-ofctl add-flow br0 actions=1\nme@b:~$ ovs-ofctl add-flow br0 actions=2", "[br0] 1 [br0] 2"},
		"started afresh": {"ovs-ofctl add-flow br0 actions=1\novs-ofctl del-flows br0\novs-ofctl add-flow br0 actions=2", "[br0] 1 [br0] 3"},
		"other commands": {"ovs-ofctl add-group br0 group_id=1,bucket=actions=1\novs-ofctl packet-out br0 'packet=00 actions=1'", ""},

		"two dumps":          {"$ ovs-ofctl dump-flows a\n" + flow(0, 1) + "$ ovs-appctl bridge/dump-flows b | grep x\n" + flow(0, 1), "[a] 2 [b] 4"},
		"headings":           {"*** s1 -----\n" + flow(0, 1) + "br-int:\n" + flow(0, 1) + "# switch edge1\n" + flow(0, 1), "[s1] 2 [br-int] 4 [edge1] 6"},
		"announced header":   {"NXST_FLOW reply (xid=0x4): flags=[more]\n" + flow(0, 1) + "NXST_FLOW reply (xid=0x4):\n" + flow(0, 2), "[] 2 4"},
		"header in a table":  {"NXST_FLOW reply (xid=0x4):\n" + flow(7, 1) + "NXST_FLOW reply (xid=0x4):\n" + flow(7, 2), "[] 2 4"},
		"header of the next": {"OFPST_FLOW reply (OF1.3) (xid=0x2):\n" + flow(0, 1) + "OFPST_FLOW reply (OF1.3) (xid=0x2):\n" + flow(0, 2), "[] 2 [] 4"},
		"nothing between":    {flow(0, 1) + flow(1, 1) + flow(0, 1) + flow(1, 2), "[] 1 2 [] 3 4"},
		"sorted by priority": {flow(0, 9) + flow(1, 8) + flow(0, 7), "[] 1 2 3"},
	} {
		t.Run(name, func(t *testing.T) {
			switches := Read([]byte(c.text))
			var got []string
			for _, s := range switches {
				got = append(got, "["+s.Bridge+"]")
				for _, e := range s.Entries {
					if got = append(got, fmt.Sprint(e.Line)); strings.Contains(c.want, ":") {
						got[len(got)-1] += ":" + e.Text
					}
				}
			}
			assert.Equal(t, c.want, strings.Join(got, " "))
		})
	}
}
