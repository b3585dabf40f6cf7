#!/bin/sh
# Builds a small cloud with the openstack CLI: a private network behind a router,
# a machine "web" with a floating IP, and a machine "db" whose SSH port is forwarded.
#
#     FLOWPACT_TOKEN=$(cat DIR/admin.token) examples/neutron/setup.sh
#
# The switch needs ports named "web" and "db" for the machines, and "uplink" for the outside.
set -eu

server=${FLOWPACT_SERVER:-127.0.0.1:9696}
export OS_AUTH_TYPE=admin_token
export OS_ENDPOINT="http://${server#http://}"
export OS_TOKEN="${FLOWPACT_TOKEN:?set it to the content of admin.token in the state directory}"

# The CLI starts slowly, so one process runs all the commands. It then exits with 0
# whatever happens, and so the script goes by what it says on standard error.
{ errors=$(openstack 2>&1 >&3); } 3>&1 <<'COMMANDS'
network create public --external --provider-network-type flat --provider-physical-network uplink
subnet create public --network public --subnet-range 203.0.113.0/24 --no-dhcp --allocation-pool start=203.0.113.100,end=203.0.113.199
network create private
subnet create private --network private --subnet-range 10.0.0.0/24

router create edge
router set edge --external-gateway public
router add subnet edge private

security group create servers
security group rule create servers --protocol tcp --dst-port 80
security group rule create servers --protocol tcp --dst-port 22 --remote-ip 203.0.113.0/24
security group rule create servers --protocol tcp --dst-port 8000:8009

port create web --network private --fixed-ip ip-address=10.0.0.11 --mac-address fa:16:3e:00:00:11 --security-group servers --binding-profile interface=web
port create db --network private --fixed-ip ip-address=10.0.0.12 --mac-address fa:16:3e:00:00:12 --security-group servers --binding-profile interface=db

floating ip create public --floating-ip-address 203.0.113.11 --port web
floating ip create public --floating-ip-address 203.0.113.10
floating ip port forwarding create 203.0.113.10 --protocol tcp --external-protocol-port 2222 --port db --internal-ip-address 10.0.0.12 --internal-protocol-port 22

port list
floating ip list
COMMANDS

if [ -n "$errors" ]; then
	echo "$errors" >&2
	exit 1
fi
