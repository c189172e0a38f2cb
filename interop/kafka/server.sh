#!/usr/bin/env bash
# Runs a Kafka of one node on loopback until it is killed: server.sh FOLDER PORT CONTROLLER_PORT
# The folder keeps its topics, so the same command restarts it. With no arguments it only fetches the jars.
set -euo pipefail

pom="$(dirname "$0")/pom.xml"
cache="${XDG_CACHE_HOME:-$HOME/.cache}/deltastore"
jars="$cache/kafka-$(sha256sum <"$pom" | cut -c1-16)"

mkdir -p "$cache"
{
	flock 9
	if [[ ! -e $jars/complete ]]; then
		mvn --quiet --batch-mode --file "$pom" -DoutputDirectory="$jars" \
			org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies >&2
		touch "$jars/complete"
	fi
} 9>"$jars.lock"
if [[ $# -eq 0 ]]; then
	exit
fi

folder=$1 port=$2 controller=$3
mkdir -p "$folder"
cat >"$folder/server.properties" <<END
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:$controller
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$controller
advertised.listeners=PLAINTEXT://127.0.0.1:$port
log.dirs=$folder/logs
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
log.cleaner.dedupe.buffer.size=8388608
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
END

java=(java -Xmx768m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$jars/*")
if [[ ! -e $folder/logs/meta.properties ]]; then
	"${java[@]}" kafka.tools.StorageTool format --cluster-id "$(openssl rand -hex 11)" --config "$folder/server.properties" >&2
fi
exec "${java[@]}" kafka.Kafka "$folder/server.properties"
