sealed trait Term
case class Number(value: BigInt) extends Term
case class Sum(terms: List[Term]) extends Term
case class Product(left: Term, right: Term) extends Term

object Calculator {
  implicit class Syntax(val left: Term) extends AnyVal {
    def *(right: Term): Term = Product(left, right)
  }

  def value(term: Term): BigInt = term match {
    case Number(number)       => number
    case Sum(terms)           => terms.map(value).sum
    case Product(left, right) => value(left) * value(right)
  }

  def main(args: Array[String]): Unit = {
    val squares = for (n <- (1 to 1000).toList if n % 7 != 0) yield Number(n) * Number(n)
    println(s"${squares.head} and the rest: ${value(Sum(squares))}")
  }
}
