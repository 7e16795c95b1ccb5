/* Functions for each way in which System V passes arguments and results. */
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>

typedef struct { float x, y, z; } Floats;
typedef struct { double real; long whole; } Mixed;
typedef struct { char bytes[3]; } Tiny;
typedef struct { long cells[5]; } Large;

double many(signed char a, double b, short c, float d, int e, long f, unsigned short g, bool h, long i, int j, double k,
            double l, double m, double n, double o, double p, float q, double r, signed char s) {
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * l + 13 * m + 14 * n +
           15 * o + 16 * p + 17 * q + 18 * r + 19 * s;
}

signed char low_byte(long value) { return (signed char)value; }
float halve(float value) { return value / 2; }
Floats rotate(Floats v) { return (Floats){v.y, v.z, v.x}; }
Mixed swap(Mixed m) { return (Mixed){m.whole, m.real}; }
Tiny reverse(Tiny t) { return (Tiny){{t.bytes[2], t.bytes[1], t.bytes[0]}}; }

Large shift(int by, Large large) {
    for (int i = 0; i < 5; i++) large.cells[i] += by * i;
    return large;
}

double average(int count, ...) {
    va_list list;
    va_start(list, count);
    double sum = 0;
    for (int i = 0; i < count; i++) sum += i % 3 == 2 ? va_arg(list, int) : va_arg(list, double);
    va_end(list);
    return sum / count;
}

Mixed fail_with(int code) {
    errno = code;
    return (Mixed){-1.5, -code};
}

void double_all(int *numbers, int count) {
    for (int i = 0; i < count; i++) numbers[i] *= 2;
    errno = count;
}

double call_many(__typeof__(many) *back) { return back(-1, 2, -3, 4, 5, 6, 65535, true, 9, -10, 11, 12, 13, 14, 15, 16, 17, 18, -19); }
Floats call_floats(Floats (*back)(Floats), Floats v) { return back(back(v)); }
Mixed call_mixed(Mixed (*back)(Mixed), Mixed m) { return back(m); }
Large call_large(Large (*back)(int, Large), Large large) { return back(2, back(1, large)); }
int call_int(int (*back)(int), int value) { return back(value) + 1; }

static void *run(void *back) {
    long sum = 0;
    for (int i = 0; i < 3; i++) sum += ((int (*)(int))back)(i);
    return (void *)sum;
}

long call_on_new_thread(int (*back)(int)) {
    pthread_t thread;
    void *sum;
    pthread_create(&thread, 0, run, back);
    pthread_join(thread, &sum);
    return (long)sum;
}
