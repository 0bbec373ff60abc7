// Runs a task on a thread with a stack of one megabyte.
#pragma once

#include <pthread.h>

#include "support/catch.hpp"

template <class Task>
void run_on_small_stack(Task task) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 20);
  const auto start = [](void* given) -> void* { return (*static_cast<Task*>(given))(), nullptr; };
  pthread_t thread;
  REQUIRE(pthread_create(&thread, &attributes, start, &task) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}
