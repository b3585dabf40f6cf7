#!/usr/bin/env bash
# A firewall, a load balancer and a router share one Open vSwitch. Run it with
# "make demo". Every step checks what it claims, and stops the demo if it is not so.
set -euo pipefail
cd "$(dirname "$0")"

PATH=$PATH:/usr/sbin:/sbin
FLOWPACT=${FLOWPACT:-$PWD/../../bin/flowpact}
if [[ -z ${BACKEND:-} ]]; then
  BACKEND=$PWD/../../bin/demo-backend
  go build -o "$BACKEND" ../lab/backend
fi
if ((EUID != 0)); then
  echo "Making network namespaces needs root: going on with sudo."
  exec sudo env FLOWPACT="$FLOWPACT" BACKEND="$BACKEND" bash "$PWD/demo.sh"
fi

lab=$(mktemp -d -t flowpact-demo.XXXXXX)
prefix=flowpact-${lab##*.}
source ../lab/network.sh
vip=10.0.9.9

step() { printf '\n== %s\n' "$*"; }
ok() { printf '   ok: %s\n' "$*"; }

# add_server NAME ADDRESS GATEWAY is a host that serves HTTP. For direct
# return it holds the VIP too, and keeps that out of ARP.
add_server() {
  add_host "$@"
  on "$1" ip address add "$vip/32" dev lo
  on "$1" sh -c 'cd /proc/sys/net/ipv4/conf/eth0 && echo 1 >arp_ignore && echo 2 >arp_announce'
  serve_http "$1"
}

# switch_flows [MATCH] asks the switch itself. It leaves out the neighbours
# that the router has learnt, which come and go with traffic.
switch_flows() {
  ovs-ofctl -O OpenFlow13 --no-stats dump-flows br0 "$@" | sed '/hard_timeout/d' | sort
}

# run ARGUMENT... shows a flowpact command and what it prints.
run() {
  printf '\n$ flowpact %s\n' "$*"
  flowpact "$@" 2>&1 | tee "$lab/output" && settle
}

# served_in_turn ANSWER ANSWER checks that H2's requests get the two by turns.
served_in_turn() {
  local request answer previous=
  for request in 1 2 3 4; do
    answer=$(get H2 $vip) || fail "request $request from H2 got no answer"
    echo "   H2 -> http://$vip/   $answer"
    [[ $answer == "$1" || $answer == "$2" ]] || fail "expected '$1' or '$2'"
    [[ $answer != "$previous" ]] || fail "one server answered twice in a row"
    previous=$answer
  done
  ok "RS1 and RS2 answer H2 in turn"
}

h1_is_blocked() {
  local status=0 timed_out=28
  get H1 $vip 1 || status=$?
  ((status == timed_out)) || fail "H1's request should time out; curl exited with $status"
  ok "H1 is blocked"
}

# block_is_shared_by COUNT checks that one flow blocks H1, and how many rules use it.
block_is_shared_by() {
  local flows references
  flows=$(switch_flows "ip,nw_src=10.0.0.1,nw_dst=$vip" | wc -l)
  references=$(flowpact flows --json | tr -d ' \n' | grep -oP 'block-h1"\],"references":\K\d+')
  [[ $flows == 1 && $references == "$1" ]] ||
    fail "expected 1 flow with $1 references, found $flows with $references"
  ok "the switch has one flow that blocks H1; rules that use it: $references"
}

# stay_up puts the firewalls back, and keeps requests coming until Enter is pressed.
stay_up() {
  flowpact apply -f firewall.yaml -f second-firewall.yaml -f balancer.yaml >/dev/null
  local host
  for host in H1 H2; do
    start $host "$BASH" -c "trap exit TERM; while :; do curl --disable --noproxy '*' --silent --max-time 1 http://$vip; sleep 0.5; done"
  done
  printf '\n   dashboard: %s/\n   token:     %s\n\n' "$FLOWPACT_SERVER" "$FLOWPACT_TOKEN"
  echo "It shows the rejections of steps 2 and 3, and requests from H1 and H2 as they cross the chain."
  read -r -p "Press Enter to end the demo. " || true
}

cat <<MAP
A private Open vSwitch on the $datapath datapath, with four hosts in network namespaces:

   H1 10.0.0.1 --+                    +-- RS1 10.0.1.1
                 +--[ VIP $vip ]--+
   H2 10.0.0.2 --+                    +-- RS2 10.0.1.2
MAP
start_switch demo
add_host H1 10.0.0.1/24 10.0.0.254
add_host H2 10.0.0.2/24 10.0.0.254
add_server RS1 10.0.1.1/24 10.0.1.254
add_server RS2 10.0.1.2/24 10.0.1.254
start_controller

step "1. A firewall, a balancer and a router are applied as one change."
run apply -f firewall.yaml -f balancer.yaml -f router.yaml
served_in_turn "RS1 at 10.0.1.1:80" "RS2 at 10.0.1.2:80"
h1_is_blocked
nat_flows=$(switch_flows)

step "2. The balancer is moved ahead of the firewall, which would let H1 in."
status=0
run apply -f balancer-first.yaml || status=$?
((status == 1)) || fail "expected a conflict (exit 1), got exit $status"
grep -q "ip4.src == 10.0.0.1 && ip4.dst == $vip" "$lab/output" || fail "the witness is not H1's packet"
ok "rejected, with H1's packet as the witness"
[[ $(switch_flows) == "$nat_flows" ]] || fail "the rejected change altered the switch"
ok "the switch is unchanged"
h1_is_blocked

step "3. The router is given another subnet for the servers, which would kill the balancer's service."
status=0
run apply -f router-renumbered.yaml || status=$?
((status == 1)) || fail "expected a conflict (exit 1), got exit $status"
grep -q "the service web/http does not work" "$lab/output" || fail "the finding does not name the service"
ok "rejected, though only the router's document has changed"
served_in_turn "RS1 at 10.0.1.1:80" "RS2 at 10.0.1.2:80"

step "4. With direct return the servers answer as the VIP, and nothing is translated."
run apply -f balancer-direct.yaml
served_in_turn "RS1 at $vip:80" "RS2 at $vip:80"
h1_is_blocked
before=$(grep -c nat <<<"$nat_flows")
[[ $(switch_flows) != *nat* ]] || fail "a flow still translates"
ok "the $before flows that translated are gone"

step "5. A second firewall repeats the block. It lasts until both are gone."
run apply -f second-firewall.yaml
block_is_shared_by 2
run delete fw
block_is_shared_by 1
h1_is_blocked
run delete audit
answer=$(get H1 $vip) || fail "H1 is still blocked"
echo "   H1 -> http://$vip/   $answer"
ok "H1 gets through"

step "Every step passed."
if [[ -t 0 && -t 1 ]] && read -r -t 300 -p "Stay up, to look at the dashboard? [y/N] " answer && [[ $answer == [yY]* ]]; then
  stay_up
fi
echo "The switch and the namespaces are removed."
