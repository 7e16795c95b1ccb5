/* A library of some later JDK, which imports entry points that no release has yet. */
#include <stdio.h>

void JVM_FirstNovelty(void);
void JVM_SecondNovelty(void);

void Java_Service_known(void) { puts("loaded"); fflush(stdout); }
void Java_Service_novel(void) { JVM_SecondNovelty(); }
void Java_Service_uncalled(void) { JVM_FirstNovelty(); }
