# Tomcat compiles a JSP and serves it, with sessions and compression, and stops cleanly on SIGTERM.
# Needs: tomcat10-common curl
export CATALINA_BASE=$PWD/tomcat CATALINA_OPTS=-Dport=$PORT
mkdir tomcat/temp
cp /usr/share/tomcat10/bin/bootstrap.jar tomcat/webapps/ROOT/file
/usr/share/tomcat10/bin/catalina.sh run > log 2>&1 &
await log 'Server startup'

get() { curl --silent --show-error --noproxy '*' --compressed "$@"; }
site=http://127.0.0.1:$PORT
get --cookie-jar cookies "$site/factorial.jsp?of=[20-22]"
get --cookie cookies --data of=5 "$site/factorial.jsp" && echo
get --parallel --parallel-max 8 --no-progress-meter --output 'pages/#1' --create-dirs "$site/factorial.jsp?of=[1-2000]"
cat pages/* | sha256sum
get "$site/file" | sha256sum
get --output /dev/null --output /dev/null --write-out '%{http_code}\n' "$site/missing" "$site/factorial.jsp?of=x"

kill $!
wait $! || echo "status $?"
grep -o 'Destroying ProtocolHandler' log
