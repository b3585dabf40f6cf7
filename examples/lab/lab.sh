#!/usr/bin/env bash
# Builds or removes the network of docs/tutorial.md. Run it with "make lab" and "make lab-down".
set -euo pipefail
cd "$(dirname "$0")"

PATH=$PATH:/usr/sbin:/sbin
FLOWPACT=${FLOWPACT:-$PWD/../../bin/flowpact}
BACKEND=${BACKEND:-$PWD/../../bin/demo-backend}
lab=${FLOWPACT_LAB:-/run/flowpact-lab}
prefix=${lab##*/}

refuse() {
  echo "$*" >&2
  exit 2
}

[[ $# == 1 && $1 =~ ^(up|down)$ ]] || refuse "usage: $0 up|down"
if ((EUID != 0)); then
  echo "Network namespaces need root: going on with sudo."
  exec sudo env FLOWPACT="$FLOWPACT" BACKEND="$BACKEND" FLOWPACT_LAB="$lab" bash "$PWD/lab.sh" "$1"
fi

if [[ $1 == down ]]; then
  if [[ -e $lab/namespaces ]]; then
    source ./network.sh # It cleans up on exit.
    echo "The lab is removed."
  else
    echo "There is no lab in $lab."
  fi
  exit
fi

[[ ! -e $lab ]] || refuse "$lab is there already. \"make lab-down\" removes the lab."
mkdir -m 700 "$lab" "$lab/bin"
source ./network.sh
set -m # What it starts outlasts this terminal.
exec </dev/null

start_switch lab
add_host pc 10.0.1.10/24 10.0.1.1
add_host web1 10.0.1.11/24 10.0.1.1
add_host web2 10.0.1.12/24 10.0.1.1
add_host internet 203.0.113.1/24
for host in web1 web2 internet; do serve_http $host; done
start_controller

ln -s "$FLOWPACT" "$lab/bin/flowpact"
{
  echo "export PATH=${lab@Q}/bin:\$PATH:/usr/sbin:/sbin OVS_RUNDIR=${lab@Q} no_proxy='*'"
  echo "export FLOWPACT_SERVER=${FLOWPACT_SERVER@Q} FLOWPACT_TOKEN=${FLOWPACT_TOKEN@Q}"
  echo "on() { host=\$1 && shift && ip netns exec ${prefix@Q}-\"\$host\" \"\$@\"; }"
} >"$lab/env"
trap - EXIT

cat <<END
The lab is up, on the $datapath datapath. To enter it:

    sudo -s
    . $lab/env

The dashboard is at $FLOWPACT_SERVER/, and its token is in \$FLOWPACT_TOKEN.
END
