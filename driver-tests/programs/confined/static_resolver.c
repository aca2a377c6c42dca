// A static program's ifunc resolver runs before thread-local storage exists.
#include <stdio.h>
struct cpu { int *a, *b; }; static int one = 1, two = 2; static struct cpu cpu = {&one, &two}, *pc = &cpu;
static int f1(void) { return 1; } static int f2(void) { return 2; }
static void *pick(void) { int a = *pc->a, b = *pc->b; return a < b ? f1 : f2; }
int f(void) __attribute__((ifunc("pick")));
int main(void) { printf("%d\n", f()); }
