cmake_minimum_required(VERSION 3.15)
project(onboard_vision)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(std_msgs REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/BallTrack.msg
  msg/Diver.msg
  msg/DiverAction.msg
  msg/DiverArray.msg
  msg/DiverCommand.msg
  msg/DiverGuess.msg
  msg/DiverOrder.msg
  msg/DiverSign.msg
  msg/DiverStatus.msg
  msg/FieldLine.msg
  msg/FieldMark.msg
  msg/GroundPosition.msg
  msg/GroundView.msg
  msg/ObjectBox.msg
  msg/RobotBox.msg
  msg/RobotBoxArray.msg
  msg/RobotTrack.msg
  msg/RobotTrackArray.msg
  srv/ConfirmMessage.srv
  DEPENDENCIES builtin_interfaces std_msgs
)

foreach(package dare_ros nao_detector_ros onboard_common)
  ament_python_install_package(${package})
endforeach()

# Each executable names the Python that built it, so a virtual environment carries over.
function(install_entry_point template name MODULE)
  configure_file(cmake/${template}.py.in entry_points/${name} @ONLY)
  foreach(destination lib/${PROJECT_NAME} ${ARGN})
    install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/entry_points/${name} DESTINATION ${destination})
  endforeach()
endfunction()

install_entry_point(node bag_player onboard_common.nodes.bag_player)
install_entry_point(node caddian_node dare_ros.nodes.caddian_node)
install_entry_point(node dare_node dare_ros.nodes.dare_node)
install_entry_point(node nao_detector_node nao_detector_ros.nodes.detector_node)
install_entry_point(node nao_field_node nao_detector_ros.nodes.field_node)
install_entry_point(node nao_locator_node nao_detector_ros.nodes.locator_node)
install_entry_point(node nao_footprint_node nao_detector_ros.nodes.footprint_node)
install_entry_point(entry_point dare dare_ros.cli.main bin)
install_entry_point(entry_point nao-detector nao_detector_ros.cli.main bin)

install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME})

ament_export_dependencies(rosidl_default_runtime)
ament_package()
