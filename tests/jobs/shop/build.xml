<project name="shop" default="jar">
  <path id="tests" path="out:/usr/share/java/junit4.jar"/>
  <target name="test">
    <mkdir dir="out"/>
    <javac srcdir="src/main/java:src/test/java" destdir="out" classpathref="tests" fork="true" includeantruntime="false"/>
    <junit fork="true" printsummary="true" haltonfailure="true">
      <classpath refid="tests"/>
      <test name="shop.BasketTest"/>
    </junit>
  </target>
  <target name="jar" depends="test">
    <jar destfile="shop.jar" basedir="out" excludes="**/*Test*"/>
  </target>
</project>
