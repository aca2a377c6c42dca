// A coroutine is destroyed as it suspends, so no branch counter may be kept in its frame.
// SETTINGS: PAA_PGO=1
// FLAGS: -O2 -std=c++20
// PASSES: mark
#include <coroutine>
#include <cstdio>
#include <sys/mman.h>
struct Text { char *letters; int length; };
static int left = 1000;
long ticks;

struct Task {
  struct promise_type {
    static void *operator new(size_t) { return mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
    static void operator delete(void *frame) { munmap(frame, 4096); }
    Task get_return_object() noexcept { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() noexcept {}
    void unhandled_exception() noexcept {}
  };
  std::coroutine_handle<> handle;
};
struct Tick : std::suspend_always {
  void await_suspend(std::coroutine_handle<> own) noexcept {
    if (--left == 0) own.destroy();
  }
};

__attribute__((noinline)) Task tick() {
  for (;;) ticks++, co_await Tick{};
}
__attribute__((noinline)) void mark(Text &text) {
  for (int i = 0; i < text.length; i++) text.letters[i] = i + ticks;
}

int main() {
  char letters[200];
  Text text{letters, 200};
  for (Task task = tick(); left; mark(text)) task.handle.resume();
  printf("%ld %d\n", ticks, letters[199]);
}
