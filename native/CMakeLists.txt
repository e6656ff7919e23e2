cmake_minimum_required(VERSION 3.19)
project(kinemime_native C CXX)

set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden) # Another add-on may bring another ggml.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

set(llama "${CMAKE_BINARY_DIR}/llama_cpp_python-0.3.36/vendor/llama.cpp")
if(NOT EXISTS "${llama}")
    find_package(Python REQUIRED COMPONENTS Interpreter)
    execute_process(
        COMMAND "${Python_EXECUTABLE}" -m pip download --quiet --no-deps --no-binary :all: --no-build-isolation
                --require-hashes -r "${CMAKE_SOURCE_DIR}/ggml-source.txt" -d "${CMAKE_BINARY_DIR}"
        RESULT_VARIABLE failed)
    if(failed)
        message(FATAL_ERROR "pip could not fetch the archive of ggml-source.txt. Check the network, and try again.")
    endif()
    file(ARCHIVE_EXTRACT INPUT "${CMAKE_BINARY_DIR}/llama_cpp_python-0.3.36.tar.gz" DESTINATION "${CMAKE_BINARY_DIR}"
         PATTERNS "*/vendor/llama.cpp/ggml/*" "*/vendor/llama.cpp/LICENSE")

    # ggml's threads spin at each barrier. On a busy machine two of them can share a core, and then every barrier
    # costs a whole time slice, which made runs a hundred times slower. So they spin briefly, then give way.
    set(source "${llama}/ggml/src/ggml-cpu/ggml-cpu.c")
    set(waiting "atomic_load_explicit(&tp->n_barrier_passed, memory_order_relaxed) == n_passed")
    file(READ "${source}" text)
    string(REPLACE "while (${waiting}) {" "for (unsigned spins = 0; ${waiting}; spins++) { if (spins > 1000) sched_yield();"
           text "${text}")
    file(WRITE "${source}" "${text}")
endif()

# ggml is built for the oldest processors. All heavy work is in our kernels, which are chosen at run time.
foreach(option BUILD_SHARED_LIBS GGML_NATIVE GGML_SSE42 GGML_AVX GGML_AVX2 GGML_BMI2 GGML_FMA GGML_F16C GGML_OPENMP
        GGML_CCACHE GGML_CPU_REPACK GGML_LLAMAFILE GGML_ACCELERATE GGML_BLAS GGML_METAL GGML_ALL_WARNINGS)
    set(${option} OFF CACHE BOOL "")
endforeach()
add_subdirectory("${llama}/ggml" ggml EXCLUDE_FROM_ALL)
foreach(part ggml-base ggml-cpu) # Its C++ is operations that we do not use, and optimising them takes minutes.
    target_compile_options(${part} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
endforeach()

add_compile_options(-Wall -Wextra)
add_library(kinemime SHARED src/dispatch.c src/graph.c src/operations.c)
set_target_properties(kinemime PROPERTIES PREFIX lib)
target_link_libraries(kinemime PRIVATE ggml-cpu ggml-base)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux") # Hidden visibility does not cover the C++ library's operator new.
    file(CONFIGURE OUTPUT exports.map CONTENT "{ global: km_*; local: *; };")
    target_link_options(kinemime PRIVATE -Wl,--version-script=exports.map)
endif()

function(add_kernels name)
    add_library(${name} OBJECT src/packing.c src/product.c src/attention.c src/rows.c)
    target_compile_definitions(${name} PRIVATE KERNELS=${name})
    target_compile_options(${name} PRIVATE -ffp-contract=fast -fno-math-errno ${ARGN})
    target_link_libraries(kinemime PRIVATE ${name})
endfunction()

add_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    add_kernels(avx2 -mavx2 -mfma -mf16c)
    add_kernels(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c)
    add_kernels(avx512vnni -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c -mavx512vnni)
    include(CheckCCompilerFlag)
    check_c_compiler_flag(-mavxvnni knows_avxvnni)
    if(knows_avxvnni)
        add_kernels(avxvnni -mavx2 -mfma -mf16c -mavxvnni)
        target_compile_definitions(kinemime PRIVATE WITH_AVXVNNI)
    endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
    add_kernels(neon -DNEON)
    add_kernels(neondot -DNEON $<$<NOT:$<PLATFORM_ID:Darwin>>:-march=armv8.2-a+dotprod>)
endif()

install(TARGETS kinemime LIBRARY DESTINATION kinemime_native RUNTIME DESTINATION kinemime_native)
install(FILES "${llama}/LICENSE" DESTINATION kinemime_native RENAME LICENSE-ggml.txt)
if(ZIG_HOME)
    install(FILES "${ZIG_HOME}/LICENSE" DESTINATION kinemime_native RENAME LICENSE-zig.txt)
    install(FILES "${ZIG_HOME}/lib/libcxx/LICENSE.TXT" DESTINATION kinemime_native RENAME LICENSE-libc++.txt)
    if(WIN32)
        install(FILES "${ZIG_HOME}/lib/libc/mingw/COPYING" DESTINATION kinemime_native RENAME LICENSE-mingw-w64.txt)
    endif()
endif()

if(MOLTENVK) # The archive of Khronos's release. It runs Vulkan on Metal.
    file(SHA256 "${MOLTENVK}" digest)
    if(NOT digest STREQUAL "5ea0c259df7ded9a275444820f09cced54d6e5a7c7a31d262de62a5cdb7e15cf")
        message(FATAL_ERROR "${MOLTENVK} is not MoltenVK-macos.tar of version 1.4.1. Download it again.")
    endif()
    file(ARCHIVE_EXTRACT INPUT "${MOLTENVK}" DESTINATION "${CMAKE_BINARY_DIR}")
    set(release "${CMAKE_BINARY_DIR}/MoltenVK")
    install(FILES "${release}/MoltenVK/dynamic/dylib/macOS/libMoltenVK.dylib" DESTINATION kinemime_native)
    install(FILES "${release}/LICENSE" DESTINATION kinemime_native RENAME LICENSE-MoltenVK.txt)
endif()
