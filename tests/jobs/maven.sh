# An offline build with JUnit tests, which run in a JVM of their own.
# Needs: maven junit4 libmaven-compiler-plugin-java libmaven-jar-plugin-java libmaven-resources-plugin-java libsurefire-java
cd shop
cp -RL /usr/share/maven-repo repository 2>/dev/null || test -d repository
mvn --batch-mode --offline -Dmaven.repo.local=repository package > log || { cat log >&2; exit 1; }
grep -o 'Tests run: .*Skipped: [0-9]*\|BUILD .*' log
jar -t -f target/shop-1.jar | sort
sha256sum target/classes/shop/*
