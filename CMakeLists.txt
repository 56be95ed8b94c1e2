# The 3D Slicer extension. It is built from the top of the repository, since it carries the package and its models.
cmake_minimum_required(VERSION 3.28.0 FATAL_ERROR)

project(ShadowLayer)

# The Extensions Index needs public addresses. Give them with -D, or write them here once the project has a home.
set(EXTENSION_HOMEPAGE "file://${CMAKE_CURRENT_SOURCE_DIR}/docs/slicer.md" CACHE STRING "The guide")
set(EXTENSION_ICONURL
  "file://${CMAKE_CURRENT_SOURCE_DIR}/ShadowLayerSlicer/ShadowLayer/Resources/Icons/ShadowLayer.png"
  CACHE STRING "The icon")
set(EXTENSION_SCREENSHOTURLS "file://${CMAKE_CURRENT_SOURCE_DIR}/docs/slicer-module.jpg" CACHE STRING "A screenshot")
set(EXTENSION_CONTRIBUTORS "The ShadowLayer project")
set(EXTENSION_DESCRIPTION
  "Tissue layers and breast density from automated whole-breast ultrasound, corrected with a click. Research software.")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(ShadowLayerSlicer/ShadowLayer)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
