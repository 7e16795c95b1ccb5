import groovy.json.JsonOutput
import groovy.transform.Canonical
import groovy.transform.CompileStatic

trait Priced {
    abstract int getCents()

    String getPrice() { "${cents.intdiv(100)}.${(cents % 100).toString().padLeft(2, '0')}" }
}

@Canonical
class Order implements Priced {
    String item
    int cents
}

@CompileStatic
static long collatz(long n) { n == 1L ? 0L : 1L + collatz(n % 2 == 0L ? n >> 1 : 3 * n + 1) }

String.metaClass.shout = { -> delegate.toUpperCase() + '!' }
def orders = (1..5000).collect { new Order(['tea', 'cortado', 'mocha'][it % 3], collatz(it) as int) }
def totals = orders.groupBy { it.item }.collectEntries { item, all -> [item.shout(), new Order(item, all.cents.sum()).price] }
println JsonOutput.toJson(totals.sort())
println orders.max { it.cents }
