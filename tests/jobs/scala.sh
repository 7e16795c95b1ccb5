# Compiles a program with scalac, and runs it.
# Needs: scala
mkdir out
scalac -nobootcp -d out scala/Calculator.scala
sha256sum out/*
scala -nobootcp -nc -cp out Calculator
