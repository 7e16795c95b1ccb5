# A build that starts javac, and JUnit tests, in JVMs of their own.
# Needs: ant ant-optional junit4
cd shop
ant > log || { cat log >&2; exit 1; }
grep -o 'Tests run: .*Skipped: [0-9]*\|BUILD .*' log
jar -t -f shop.jar | sort
sha256sum out/shop/*
