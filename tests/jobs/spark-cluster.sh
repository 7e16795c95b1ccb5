# The same job on a master, a worker and two executors, each a process.
. spark/submit.sh
export SPARK_SCALA_VERSION=2.13 SPARK_MASTER_OPTS=-Dspark.master.rest.enabled=false
daemon() { exec "$SPARK_HOME/bin/spark-class" "org.apache.spark.deploy.$@" --host 127.0.0.1 --webui-port 0; }
daemon master.Master --port "$PORT" > master.log 2>&1 &
await master.log 'elected leader'
daemon worker.Worker "spark://127.0.0.1:$PORT" --cores 2 --memory 2g --work-dir work > worker.log 2>&1 &
await worker.log 'Successfully registered'
submit --master "spark://127.0.0.1:$PORT" --executor-cores 1 --executor-memory 768m
grep -c 'Launching executor' master.log
