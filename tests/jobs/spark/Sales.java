import static org.apache.spark.sql.functions.col;

import java.io.IOException;
import java.util.List;
import java.util.TreeMap;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;

/** Generated code, Parquet, shuffles, a cache, a join, a window and serialised lambdas. */
public class Sales {
    public static void main(String[] args) throws IOException {
        try (SparkSession spark = SparkSession.builder().config("spark.sql.shuffle.partitions", 4).getOrCreate()) {
            spark.range(0, 1_000_000, 1, 4)
                    .selectExpr("id", "concat('shop ', id % 13) shop", "pmod(hash(id), 1000) cents")
                    .write()
                    .parquet(args[0]);
            Dataset<Row> sales = spark.read().parquet(args[0]).cache();
            Dataset<Row> best = sales.groupBy("shop").max("cents").toDF("shop", "cents");
            sales.join(best, new String[] {"shop", "cents"})
                    .groupBy("shop")
                    .count()
                    .selectExpr("shop", "count", "rank() over (order by count desc) place")
                    .orderBy(col("place"), col("shop"))
                    .show();
            List<Tuple2<Long, Long>> sums = sales.javaRDD()
                    .mapToPair(row -> new Tuple2<>(row.getLong(0) % 5, (long) row.getInt(2)))
                    .reduceByKey(Long::sum)
                    .collect();
            TreeMap<Long, Long> sorted = new TreeMap<>();
            sums.forEach(sum -> sorted.put(sum._1, sum._2));
            System.out.println(sorted);
        }
    }
}
