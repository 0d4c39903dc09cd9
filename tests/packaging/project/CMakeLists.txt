# A user's project, in strict C99 and C++11.
cmake_minimum_required(VERSION 3.13)
project(user C CXX)
enable_testing()

find_package(gpucoll ${WANTED} REQUIRED)

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON) # or warnings in the headers would not show

foreach(language c cc)
  configure_file(../../build/app.c app.${language} COPYONLY)
  add_executable(app_${language} ${PROJECT_BINARY_DIR}/app.${language})
  target_compile_options(app_${language} PRIVATE -Wall -Wextra -Wpedantic -Werror)
  target_link_libraries(app_${language} PRIVATE gpucoll::gpucoll)
  add_test(NAME ${language} COMMAND gpucoll::gpurun -np 2 $<TARGET_FILE:app_${language}>)
endforeach()

add_executable(portable ../../../examples/portable.c)
target_link_libraries(portable PRIVATE gpucoll::core)

include(CheckLanguage)
check_language(Fortran)
if(CMAKE_Fortran_COMPILER)
  enable_language(Fortran)
  find_package(gpucoll REQUIRED)
  add_executable(app_fortran app.f90)
  target_link_libraries(app_fortran PRIVATE gpucoll::fortran)
  add_test(NAME fortran COMMAND gpucoll::gpurun -np 2 $<TARGET_FILE:app_fortran>)
endif()
