// A program that embeds Java. It prints what it sees, which must be the same on every libjvm.so.
#include <jni.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static JavaVM *vm;

static void on_exit_status(jint status) {
    printf("exit hook %d\n", status);
}

static int count_vms(void) {
    JavaVM *found;
    jsize count;
    JNI_GetCreatedJavaVMs(&found, 1, &count);
    return count;
}

static void call(JNIEnv *env, const char *name, const char *word) {
    jclass guest = (*env)->FindClass(env, "Guest");
    jmethodID method = (*env)->GetStaticMethodID(env, guest, name, "(Ljava/lang/String;)V");
    (*env)->CallStaticVoidMethod(env, guest, method, (*env)->NewStringUTF(env, word));
    if ((*env)->ExceptionCheck(env)) {
        (*env)->ExceptionClear(env);
        printf("%s threw\n", name);
    }
}

static void *visit(void *unused) {
    JNIEnv *env;
    JavaVMAttachArgs attachment = {JNI_VERSION_10, "visitor", NULL};
    (*vm)->AttachCurrentThread(vm, (void **) &env, &attachment);
    call(env, "greet", "second");
    (*vm)->DetachCurrentThread(vm);
    return unused;
}

int main(int count, char **words) {
    setvbuf(stdout, NULL, _IONBF, 0);
    JNIEnv *env, *second_env;
    JavaVM *second_vm;
    JavaVMOption options[] = {
        {"-Djava.class.path=."}, {"-Xmx64m"}, {"-Dword=given"}, {"-Xunheard-of"}, {"exit", on_exit_status}};
    JavaVMInitArgs arguments = {0x7fff0000, 5, options, JNI_TRUE};
    printf("future version %d, VMs %d\n", JNI_GetDefaultJavaVMInitArgs(&arguments), count_vms());
    arguments.version = JNI_VERSION_10;
    printf("create %d\n", JNI_CreateJavaVM(&vm, (void **) &env, &arguments));
    printf("VMs %d\n", count_vms());

    call(env, "greet", "first");
    call(env, "overflow", "");
    pthread_t visitor;
    pthread_create(&visitor, NULL, visit, NULL);
    pthread_join(visitor, NULL);
    call(env, count > 1 && strcmp(words[1], "exit") == 0 ? "exit" : "linger", "last");
    printf("create again %d\n", JNI_CreateJavaVM(&second_vm, (void **) &second_env, &arguments));

    printf("destroy %d\n", (*vm)->DestroyJavaVM(vm));
    printf("VMs %d\n", count_vms());
    return 0;
}
