# Lays out the files that as_java.txt names. $SOURCES is this file's folder, and app.Main is under classes/.
set -eu
bin=$JAVA_HOME/bin
cp "$SOURCES/Guarded.policy" .
"$bin/javac" -Xlint -Werror -d probe "$SOURCES/Probe.java"
mkdir -p 'é dir' jars old new trusted
cp probe/* 'é dir'
printf old > old/note.txt
printf new > new/note.txt
printf 'Main-Class: Probe\r\nClass-Path: lib/app.jar\r\nAdd-Opens: java.base/java.lang\r\nAdd-Exports: java.base/sun.nio.ch\r\n' > manifest
"$bin/jar" -c -f probe.jar -m manifest -C probe . -C old . --release 17 -C new .
for name in b a c; do cp probe.jar "jars/$name.jar"; done
printf '#!/bin/sh\nexec "$JAVA" -jar "$0" "$@"\n' | cat - probe.jar > script.jar
printf '#!/bin/sh\n' | cat - lib/app.jar > script-app.jar
printf '# comment\r\n-cp "é dir"\r\n"-Dword=two\\\r\n   lines"\r\nProbe word\r\n' > crlf.args
printf -- '-Dword="from a file"\n-Xmx32m\n' > vm.options
printf '#!/usr/bin/java --source 17\npublic class Script { public static void main(String[] a) { System.out.println(a[0]); } }\n' > script
