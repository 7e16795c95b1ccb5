/* The native side of the benchmarks of JNI and of foreign calls. */
#include <jni.h>

JNIEXPORT jint JNICALL Java_JniCalls_add(JNIEnv *env, jclass class, jint a, jint b) { return a + b; }

JNIEXPORT jdouble JNICALL Java_JniCalls_scale(JNIEnv *env, jobject self, jdouble value, jlong by) { return value * by; }

JNIEXPORT jobject JNICALL Java_JniCalls_choose(JNIEnv *env, jclass class, jboolean first, jobject a, jobject b) {
    return first ? a : b;
}

static jfieldID total;
static jmethodID step;

JNIEXPORT void JNICALL Java_JniFunctions_prepare(JNIEnv *env, jclass class) {
    total = (*env)->GetFieldID(env, class, "total", "J");
    step = (*env)->GetMethodID(env, class, "step", "(I)I");
}

JNIEXPORT void JNICALL Java_JniFunctions_visit(JNIEnv *env, jobject self, jintArray numbers, jstring text) {
    jint part[4];
    (*env)->GetIntArrayRegion(env, numbers, (*env)->GetArrayLength(env, numbers) - 4, 4, part);
    jint *all = (*env)->GetPrimitiveArrayCritical(env, numbers, NULL);
    jint first = all[0];
    (*env)->ReleasePrimitiveArrayCritical(env, numbers, all, JNI_ABORT);
    jint next = (*env)->CallIntMethod(env, self, step, first + part[3] + (*env)->GetStringLength(env, text));
    if (!(*env)->ExceptionCheck(env)) (*env)->SetLongField(env, self, total, (*env)->GetLongField(env, self, total) + next);
}

typedef struct { double x, y; } Point;

JNIEXPORT int add(int a, int b) { return a + b; }

JNIEXPORT double dot(Point a, Point b) { return a.x * b.x + a.y * b.y; }

JNIEXPORT long repeat(int count, long (*next)(long, int)) {
    long state = 0;
    for (int i = 0; i < count; i++) state = next(state, i);
    return state;
}
