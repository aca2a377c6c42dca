// Pointer pairs with known answers. Each activation has two pointers, defined once each.
int numbers[8];

int quarter(int *a, int *b) { return *a + *b; }

int descend(int depth) {
  // Within one activation the two never meet, though the next one's `a` is this one's `b`.
  int *a = numbers + depth, *b = numbers + depth + 1;
  int before = *a;
  return depth < 5 ? before + descend(depth + 1) + *b : before + *b;
}

int main(void) {
  int total = descend(0);
  for (int round = 0; round < 100; round++) total += quarter(numbers, numbers + round % 4);
  return total;
}
