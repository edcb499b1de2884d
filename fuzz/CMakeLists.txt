add_executable(fuzz_plans plans.cpp ${cpu_objects})
target_link_options(fuzz_plans PRIVATE -fsanitize=fuzzer)
target_link_libraries(fuzz_plans PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
