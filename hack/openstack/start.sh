# shellcheck shell=bash
# Sets up and starts Keystone, Glance, Placement, Neutron, and a Nova of two cells with a fake compute host in each.
# sandbox.sh runs it inside the installation. Every password is "secret", and the logs are in /run/log.
{
set -Eeuo pipefail
mkdir -p /run/{log,etc,lock,images,nova,mysqld,rabbitmq}
cd /run
exec 3>&2
trap 'tail -n 15 /run/log/* >&3' ERR

say() { echo "OpenStack: $* (at $SECONDS s)"; }
serve() { "${@:2}" >>"log/$1" 2>&1 </dev/null & echo $! >"$1.pid"; }
quietly() { "$@" >>log/setup 2>&1 </dev/null; }
await() { for _ in {1..240}; do "$@" >/dev/null 2>&1 </dev/null && return; sleep 1; done; echo "gave up on: $*"; false; }
listening() { : >"/dev/tcp/127.0.0.1/$1"; }
# Debian packs these programs with their systemd units and a hypervisor, so they are started from their modules.
module() { exec python3 -c "from $1 import main; main()" "${@:2}"; }
database() { echo "mysql+pymysql://$1:secret@localhost/$1?unix_socket=/run/$1.sock"; }
queue() { echo "rabbit://guest:guest@127.0.0.1:5672/$1"; }

keystone=http://127.0.0.1:5000/v3
login="auth_type = password
auth_url = $keystone
username = admin
password = secret
project_name = admin
user_domain_id = default
project_domain_id = default
region_name = RegionOne"
# configure writes a service's file: what all of them share, and then its own part from standard input.
configure() {
	cat >"etc/$1.conf"
	cat <<-END >>"etc/$1.conf"
		[oslo_concurrency]
		lock_path = /run/lock
		[keystone_authtoken]
		www_authenticate_uri = $keystone
		interface = public
		$login
	END
}

say "starting MariaDB and RabbitMQ"
export RABBITMQ_MNESIA_BASE=/run/rabbitmq RABBITMQ_LOG_BASE=/run/rabbitmq RABBITMQ_ENABLED_PLUGINS_FILE=/run/rabbitmq/plugins
serve rabbitmq /usr/lib/rabbitmq/bin/rabbitmq-server
quietly mariadb-install-db --no-defaults --user=root --datadir=/run/mysql
serve mariadb mariadbd --no-defaults --user=root --datadir=/run/mysql --socket=/run/mysqld/mysqld.sock --skip-networking --innodb-use-native-aio=0
await mariadb -e "select 1"
for name in keystone glance placement neutron api cell0 cell1 cell2; do
	mariadb -e "create database $name character set utf8; grant all on $name.* to $name@localhost identified by 'secret'"
	# Each has a path of its own, so that a test can cut it off.
	ln -s mysqld/mysqld.sock $name.sock
done

configure keystone <<END
[database]
connection = $(database keystone)
[identity]
password_hash_rounds = 4
[fernet_tokens]
key_repository = /run/keys
[fernet_receipts]
key_repository = /run/keys
[credential]
key_repository = /run/keys
END
configure placement <<END
[placement_database]
connection = $(database placement)
END
configure glance <<END
[DEFAULT]
workers = 1
[database]
connection = $(database glance)
[glance_store]
filesystem_store_datadir = /run/images
[paste_deploy]
flavor = keystone
config_file = /etc/glance/glance-api-paste.ini
END
configure neutron <<END
[DEFAULT]
core_plugin = ml2
api_workers = 1
rpc_workers = 0
rpc_state_report_workers = 0
agent_down_time = 86400
api_paste_config = /etc/neutron/api-paste.ini
transport_url = $(queue "")
notify_nova_on_port_status_changes = false
notify_nova_on_port_data_changes = false
[database]
connection = $(database neutron)
[ml2]
type_drivers = local
tenant_network_types = local
mechanism_drivers = openvswitch
END
for cell in cell0 cell1 cell2; do
	configure $cell <<END
[DEFAULT]
host = host-of-$cell
my_ip = 127.0.0.1
state_path = /run/nova
transport_url = $(queue "${cell#cell0}")
enabled_apis = osapi_compute
osapi_compute_workers = 1
compute_driver = fake.FakeDriver
reclaim_instance_interval = 86400
[api]
max_limit = 25
[api_database]
connection = $(database api)
[database]
connection = $(database $cell)
max_retries = 0
[wsgi]
api_paste_config = /etc/nova/api-paste.ini
[conductor]
workers = 1
[scheduler]
workers = 1
[quota]
driver = nova.quota.NoopQuotaDriver
[vnc]
enabled = false
[placement]
$login
[neutron]
$login
END
done

say "making the databases"
others() {
	quietly neutron-db-manage --config-file etc/neutron.conf upgrade heads
	quietly glance-manage --config-file etc/glance.conf db_sync
	quietly placement-manage --config-file etc/placement.conf db sync
}
others &
others=$!
manage() { quietly keystone-manage --config-file etc/keystone.conf "$@"; }
manage db_sync
manage fernet_setup --keystone-user root --keystone-group root
manage bootstrap --bootstrap-password secret --bootstrap-region-id RegionOne --bootstrap-public-url $keystone --bootstrap-internal-url $keystone
serve keystone keystone-wsgi-public --host 127.0.0.1 --port 5000 -- --config-file /run/etc/keystone.conf
manage() { quietly nova-manage --config-file etc/cell0.conf "$@"; }
manage api_db sync
manage cell_v2 map_cell0 --database_connection "$(database cell0)"
manage db sync
await listening 5672
for cell in cell1 cell2; do
	quietly /usr/lib/rabbitmq/bin/rabbitmqctl add_vhost $cell
	quietly /usr/lib/rabbitmq/bin/rabbitmqctl set_permissions -p $cell guest '.*' '.*' '.*'
	manage cell_v2 create_cell --name $cell --database_connection "$(database $cell)" --transport-url "$(queue $cell)"
	quietly nova-manage --config-file etc/$cell.conf db sync --local_cell
	# Neutron binds a port only on a host that has an agent.
	agents+="(uuid(), 'Open vSwitch agent', 'none', 'none', 'host-of-$cell', now(), now(), now(), '{}'),"
done
wait $others
mariadb neutron -e "insert into agents (id, agent_type, \`binary\`, topic, host, created_at, started_at, heartbeat_timestamp, configurations) values ${agents%,}"

say "starting the services"
export OS_AUTH_URL=$keystone OS_USERNAME=admin OS_PASSWORD=secret OS_PROJECT_NAME=admin OS_USER_DOMAIN_ID=default OS_PROJECT_DOMAIN_ID=default
await listening 5000
{
	for service in compute:8774/v2.1 image:9292 network:9696 placement:8778; do
		echo "service create --name ${service%:*} ${service%:*}"
		echo "endpoint create --region RegionOne ${service%:*} public http://127.0.0.1:${service#*:}"
	done
	for project in cluster other; do
		echo "project create $project"
		echo "user create --password secret $project-reader"
		echo "role add --project $project --user $project-reader reader"
		echo "role add --project $project --user admin admin"
	done
} | openstack >>log/setup 2>&1
serve placement env OS_PLACEMENT_CONFIG_DIR=/run/etc placement-api --host 127.0.0.1 --port 8778
serve glance module glance.cmd.api --config-file etc/glance.conf
serve neutron neutron-server --config-file etc/neutron.conf
await listening 8778
for service in api conductor scheduler; do
	serve nova-$service module nova.cmd.$service --config-file etc/cell0.conf
done
for cell in cell1 cell2; do
	serve $cell-conductor module nova.cmd.conductor --config-file etc/$cell.conf
	serve $cell-compute module nova.cmd.compute --config-file etc/$cell.conf
done
for port in 8774 9292 9696; do await listening $port; done
echo disk >disk
OS_PROJECT_NAME=cluster openstack >>log/setup 2>&1 <<END
image create --public --file disk disk
flavor create --id tiny --ram 64 --disk 1 --vcpus 1 tiny
network create private
subnet create --network private --subnet-range 10.0.0.0/24 --no-dhcp private
END
both_hosts() { [[ $(mariadb -Ne "select count(*) from placement.inventories") == 6 ]]; }
await both_hosts
manage cell_v2 discover_hosts
say "ready"
exit
}
