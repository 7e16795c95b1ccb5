# Defines `submit`, which builds the job and runs it with the given options. Spark listens on the loopback alone.
export SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_DIRS=$PWD/scratch
submit() {
    javac -Xlint:all,-path,-processing -cp "$SPARK_HOME/jars/*" -d out spark/Sales.java
    jar -c -f sales.jar -C out .
    "$SPARK_HOME/bin/spark-submit" --conf spark.ui.enabled=false "$@" --class Sales sales.jar "$PWD/sales"
}
