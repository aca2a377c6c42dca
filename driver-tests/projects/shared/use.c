#include <stdio.h>

int shifted(void);

int main(void) { return printf("%d\n", shifted()) < 0; }
