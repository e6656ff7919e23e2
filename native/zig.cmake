# Has Zig's Clang build for TRIPLE, on any machine. It brings each system's headers.
if(NOT ZIG_HOME)
    execute_process(COMMAND "${Python_EXECUTABLE}" -c "import ziglang; print(ziglang.__path__[0], end='')"
                    OUTPUT_VARIABLE ZIG_HOME ENCODING UTF-8 COMMAND_ERROR_IS_FATAL ANY)
    file(TO_CMAKE_PATH "${ZIG_HOME}" ZIG_HOME)
endif()
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG_HOME TRIPLE)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY) # For a trial that links, Zig would build its libraries once more.
find_program(ZIG zig PATHS "${ZIG_HOME}" NO_DEFAULT_PATH REQUIRED)

string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR "${TRIPLE}")
if(TRIPLE MATCHES windows)
    set(CMAKE_SYSTEM_NAME Windows)
    set(CMAKE_RC_COMPILER "${ZIG}") # CMake wants one. Nothing is given to it.
elseif(TRIPLE MATCHES macos)
    set(CMAKE_SYSTEM_NAME Darwin)
    set(CMAKE_INSTALL_NAME_TOOL "${ZIG}") # Likewise, since the library gets its final name from the linker.
    set(CMAKE_BUILD_WITH_INSTALL_NAME_DIR ON)
else()
    set(CMAKE_SYSTEM_NAME Linux)
endif()

set(CMAKE_C_COMPILER "${ZIG}" cc -target ${TRIPLE})
set(CMAKE_C_COMPILER_ID_FLAGS_ALWAYS -c) # Another such trial.
set(CMAKE_C_FLAGS_INIT "-g0 -fno-sanitize=undefined")
set(CMAKE_C_ARCHIVE_CREATE "\"${ZIG}\" ar qcs <TARGET> <OBJECTS>")
set(CMAKE_C_ARCHIVE_FINISH "")
set(CMAKE_SHARED_LINKER_FLAGS_INIT -s)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
set(CMAKE_FIND_ROOT_PATH "${ZIG_HOME}") # This machine's libraries are not the target's.
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
