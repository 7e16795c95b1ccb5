# A Spark job in one JVM.
. spark/submit.sh
submit --master 'local[2]'
