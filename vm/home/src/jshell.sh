#!/bin/sh
# By default jshell drives a second JVM through a debugger agent, which Cortado lacks. So snippets run in this one,
# and this one needs their class path.
launcher=$(dirname "$(readlink -f "$0")")/jshell-launcher
path=${CLASSPATH:-.} earlier=
for word; do
    case $earlier in --class-path | -class-path | -c) path=$word ;; esac
    case $word in
        --execution* | -execution*) exec "$launcher" "$@" ;;
        --class-path=*) path=${word#*=} ;;
    esac
    earlier=$word
done
exec "$launcher" "-J--class-path=$path" --execution=local "$@"
