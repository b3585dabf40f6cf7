#!/bin/bash
# test-service.sh DEB installs the package under systemd, beside Debian's Open vSwitch service with
# the kernel datapath, and attaches a bridge. All of that happens in a throw-away virtual machine.
set -euo pipefail
self=$(realpath "$0")

boot() {
	# Nothing that is enabled on the real machine is to start, and its packages need not be read.
	for dir in /run /etc/systemd/system /lib/systemd/system-generators /lib/systemd/system/{sysinit,timers}.target.wants /var/lib/dpkg; do
		[ ! -d "$dir" ] || mount -t tmpfs -o mode=755 tmpfs "$dir"
	done
	mkdir /var/lib/dpkg/{info,updates} && : >/var/lib/dpkg/status
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	systemd-id128 new >/etc/machine-id
	rm -f /usr/sbin/policy-rc.d /etc/openvswitch/conf.db /var/lib/openvswitch/conf.db /etc/default/flowpact
	rm -rf /var/lib/flowpact
	cat >/etc/systemd/system/test.service <<-UNIT
		[Unit]
		Wants=systemd-journald.service
		SuccessAction=exit-force
		FailureAction=exit-force
		[Service]
		Type=exec
		Environment=FLOWPACT_STAGE=check
		ExecStart="$self" "$1"
		StandardOutput=file:/dev/shm/output
	UNIT
	exec env -i container=test /lib/systemd/systemd --unit=test.service
}

say() { echo "== $* (${SECONDS} s)"; }

fail() {
	echo "FAILED: $*"
	journalctl --no-pager -n 40 || true
	exit 1
}

# wait_for WHAT COMMAND... repeats a command until it succeeds.
wait_for() {
	local deadline=$((SECONDS + 120))
	until "${@:2}" >/dev/null 2>&1; do
		((SECONDS < deadline)) || fail "timed out waiting for $1"
		sleep 0.2
	done
}

as_user() { setpriv --reuid=operator1 --regid=operator1 --init-groups env -i -C / HOME=/home/operator1 PATH=/usr/bin "$@"; }

crosses() { ip netns exec guest busybox ping -c 1 -W 2 192.0.2.1 >/dev/null; }

# is_controlled holds once the bridge has its chain, and the controller reads its database.
is_controlled() { [[ $(flowpact switches --json) == *'"in_sync": true'* && $(flowpact switches) != *database* ]]; }

address_bridge() { ip address replace 192.0.2.1/24 dev br0 && ip link set br0 up; }

state() { ovs-vsctl --columns=controller,fail_mode,protocols,other_config,external_ids list Bridge && ovs-ofctl --no-stats dump-flows br0; }

attach() {
	as_user sudo flowpact attach br0
	[ "$(ovs-vsctl get-controller br0)" = "$1" ] || fail "the controller is not $1"
	wait_for "the controller to read the database" is_controlled
	crosses || fail "the attached bridge does not forward"
}

detach() {
	as_user sudo flowpact detach br0
	[ "$(state)" = "$before" ] || fail "the bridge is not as it was: $(state)"
	crosses || fail "the detached bridge does not forward"
}

restart_switch() {
	systemctl stop openvswitch-switch ovs-vswitchd ovsdb-server
	systemctl start openvswitch-switch
	address_bridge
	wait_for "the controller to have the switch and its database again" is_controlled
	wait_for "the bridge to forward again" crosses
}

check() {
	trap 'fail "line $LINENO: $BASH_COMMAND"' ERR
	set -o errtrace
	useradd --create-home operator1
	echo 'operator1 ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/operator1
	echo "127.0.1.1 $(hostname)" >>/etc/hosts

	say "the service starts before the switch"
	dpkg --install "$1"
	systemctl enable --now flowpact
	wait_for "the service" flowpact list
	systemctl start openvswitch-switch
	ip netns add guest
	ip link add name guest up type veth peer name eth0 netns guest
	ip -n guest address add 192.0.2.2/24 dev eth0
	ip -n guest link set eth0 up
	ovs-vsctl add-br br0 -- add-port br0 guest
	address_bridge
	wait_for "the bridge to forward" crosses
	before=$(state)
	attach tcp:127.0.0.1:6653
	grep -qx 'CapEff:\s*0*' "/proc/$(systemctl show --value -p MainPID flowpact)/status" || fail "the service has capabilities"
	! as_user test -w /run/flowpact-ovsdb.sock || fail "any user can reach the database"

	say "the socket that the defaults file suggests"
	local socket
	socket=$(grep -o 'unix:[^" ]*' /etc/default/flowpact)
	grep -qF "$socket" /usr/lib/systemd/system/flowpact.service || fail "the unit suggests another socket"
	[[ $(flowpact serve --help) == *"$socket "* ]] || fail "the help suggests another socket"
	echo "FLOWPACT_OPTIONS=\"--openflow $socket\"" >/etc/default/flowpact
	systemctl restart flowpact
	crosses || fail "the bridge does not forward without its controller"
	attach "$socket"

	say "the switch restarts, and then the service"
	restart_switch
	systemctl restart flowpact
	wait_for "the restarted service to have the switch" is_controlled

	say "detach with the service down"
	systemctl stop flowpact
	detach

	say "a controller of the user's own"
	as_user flowpact serve 2>/dev/null &
	wait_for "the user's controller" as_user flowpact list
	as_user sudo flowpact attach br0
	[[ $(as_user flowpact switches --json) == *'"in_sync": true'* ]] || fail "the user's controller does not have the bridge"
	crosses || fail "the attached bridge does not forward"
	detach

	say "removal"
	systemctl start flowpact-ovsdb.socket flowpact-ovsdb.service
	dpkg --remove flowpact
	! systemctl is-active --quiet flowpact.service flowpact-ovsdb.service flowpact-ovsdb.socket || fail "a unit outlives the package"
	say "passed"
}

case ${FLOWPACT_STAGE:-} in
"")
	[ $# = 1 ] || { echo "usage: test-service.sh DEB" >&2; exit 2; }
	FLOWPACT_STAGE=machine exec "${self%/*}/../scripts/kernel-vm" "$self" "$(realpath "$1")"
	;;
machine)
	# systemd must be process 1, and is so in a namespace.
	: >/dev/shm/output
	FLOWPACT_STAGE=boot timeout -s KILL 20m unshare --pid --mount --cgroup --kill-child --mount-proc "$self" "$1" &
	tail -n +1 -f --pid=$! /dev/shm/output
	wait $!
	grep -q '^== passed' /dev/shm/output
	;;
boot) boot "$1" ;;
check) check "$1" ;;
esac
