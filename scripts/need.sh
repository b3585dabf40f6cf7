#!/bin/sh
# Installs those of the named programs that are missing, on Debian or Ubuntu.
#
#     scripts/need.sh gcc ovs-vswitchd golangci-lint
set -eu

lint_version=2.12.2
lint_prefix=$(cd "$(dirname "$0")/.." && pwd)/.tools/golangci-lint
tsc_version=5.9.3
tsc_prefix=${lint_prefix%/*}/typescript
policy=/usr/sbin/policy-rc.d

PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin:/usr/lib/openvswitch-switch:$lint_prefix/bin:$tsc_prefix/node_modules/.bin

say() { echo "need.sh: $*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }

as_root() {
	if [ "$(id -u)" = 0 ]; then
		"$@"
	elif have sudo; then
		sudo "$@"
	else
		die "installing needs root or sudo; as root, run: apt-get install$packages"
	fi
}

installed() {
	# The plugin is a package of Debian's Python, and has no program.
	if [ "$1" = neutron_tempest_plugin ]; then
		/usr/bin/python3 -c "import $1" 2>/dev/null
		return
	fi
	have "$1" || return
	# gcc is of no use to cgo without the C library's headers.
	[ "$1" != gcc ] || echo '#include <stdlib.h>' | gcc -E - >/dev/null 2>&1
}

packages_for() {
	case $1 in
	ovs-* | ovsdb-*) echo openvswitch-switch ;;
	gcc) echo gcc libc6-dev ;;
	ip) echo iproute2 ;;
	openstack) echo python3-openstackclient ;;
	ovn-nbctl | ovn-sbctl | ovn-trace) echo ovn-common ;;
	neutron_tempest_plugin) echo neutron-tempest-plugin ;;
	ovn-northd) echo ovn-central ;;
	ovn-controller) echo ovn-host ;;
	etcd) echo etcd-server ;;
	qemu-system-x86_64) echo qemu-system-x86 ;;
	depmod) echo kmod ;;
	systemctl) echo systemd ;;
	dpkg-deb) echo dpkg ;;
	prometheus | promtool) echo prometheus ;;
	busybox | chromium | curl | ethtool | firefox-esr | git | make | npm | sudo | tempest) echo "$1" ;;
	*) die "no package is known for $1" ;;
	esac
}

# Debian starts a service as it is installed, unless policy-rc.d forbids that.
forbid_services() {
	if [ -e $policy ] || [ -L $policy ]; then
		as_root mv $policy $policy.flowpact
	fi
	trap allow_services EXIT
	trap 'exit 1' HUP INT TERM
	printf '#!/bin/sh\nexit 101\n' | as_root tee $policy >/dev/null
	as_root chmod 755 $policy
}

allow_services() {
	trap - EXIT
	if [ -e $policy.flowpact ] || [ -L $policy.flowpact ]; then
		as_root mv -f $policy.flowpact $policy
	else
		as_root rm -f $policy
	fi
}

apt_install() {
	# shellcheck disable=SC2086 # one word a package
	as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
		apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=120 $packages
}

# leave_off SERVICE... keeps services from starting at the next boot.
leave_off() {
	for service; do
		if have systemctl; then
			as_root systemctl --quiet disable "$service"
		elif [ -e "/etc/init.d/$service" ]; then
			as_root update-rc.d "$service" disable
		fi
	done
	say "the $1 service is left off; \"systemctl enable --now $1\" turns it on"
}

wants() {
	case "$packages " in
	*" $1 "*) ;;
	*) return 1 ;;
	esac
}

# Only the programs are wanted: no system switch and no other service, now or at the next boot.
install_packages() {
	have apt-get || die "please install what Debian calls:$packages"
	if wants openvswitch-switch && have ovs-vswitchd; then
		die "Open vSwitch is only partly installed; please repair it, as this script leaves an existing switch alone"
	fi
	say "installing$packages"
	as_root apt-get update -qq || say "some package lists are out of date; trying anyway"
	forbid_services
	apt_install
	allow_services
	! wants openvswitch-switch || leave_off openvswitch-switch
	! wants ovn-central || leave_off ovn-central ovn-ovsdb-server-nb ovn-ovsdb-server-sb
	! wants ovn-host || leave_off ovn-host ovn-controller
	! wants etcd-server || leave_off etcd
	! wants prometheus || leave_off prometheus
}

install_linter() {
	say "installing golangci-lint $lint_version in $lint_prefix"
	# conda-forge's build takes seconds, and compiling takes minutes.
	if have micromamba && micromamba create -y -q -p "$lint_prefix" -c conda-forge "golangci-lint=$lint_version"; then
		return
	fi
	GOBIN=$lint_prefix/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$lint_version"
}

packages=
for program; do
	if installed "$program"; then
		continue
	elif [ "$program" = golangci-lint ]; then
		install_linter
		continue
	elif [ "$program" = tsc ]; then
		"$0" npm
		say "installing TypeScript $tsc_version in $tsc_prefix"
		npm install --silent --no-audit --no-fund --prefix "$tsc_prefix" "typescript@$tsc_version"
		continue
	fi
	wanted=$(packages_for "$program")
	wants "$wanted" || packages="$packages $wanted"
done
[ -z "$packages" ] || install_packages
