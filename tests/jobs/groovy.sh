# Compiles a script with traits and AST transformations, and runs it both compiled and from source.
# Needs: groovy
groovyc -d out groovy/Orders.groovy
ls out
groovy -cp out -e 'Orders.main()'
groovy groovy/Orders.groovy
