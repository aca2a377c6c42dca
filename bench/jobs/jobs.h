// A driver with two jobs. `JOB` says which runs, and the first leaves a file for the second to read.
#pragma once
#include "harness.h"
#include <stdio.h>
#include <string.h>

static void first_job(void), second_job(void);

void workload(void) { strcmp(getenv("JOB"), "first") ? second_job() : first_job(); }

static void save(const void *bytes, size_t size) {
  FILE *file = fopen(getenv("JOB_FILE"), "wb");
  CHECK(file && fwrite(bytes, 1, size, file) == size && !fclose(file));
  digest(bytes, size);
}

static Text load(void) {
  Text text = {(char *)malloc(1 << 24), 0, 1 << 24};
  FILE *file = fopen(getenv("JOB_FILE"), "rb");
  CHECK(file && (text.size = fread(text.bytes, 1, text.capacity, file)) && !fclose(file));
  return text;
}
