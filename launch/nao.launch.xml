<launch>
  <arg name="namespace" default="" description="The robot's namespace."/>
  <arg name="top_camera" default="camera/top" description="Namespace of the upper camera's image_raw and camera_info."/>
  <arg name="bottom_camera" default="camera/bottom" description="Namespace of the lower camera's image_raw and camera_info."/>
  <arg name="top_image" default="image_raw" description="The upper camera's image topic, relative to top_camera."/>
  <arg name="bottom_image" default="image_raw" description="The lower camera's image topic, relative to bottom_camera."/>
  <arg name="top_info" default="camera_info" description="The upper camera's CameraInfo topic, if it is not beside the image."/>
  <arg name="bottom_info" default="camera_info" description="The lower camera's CameraInfo topic, if it is not beside the image."/>
  <arg name="field" default="true" description="Start nao_field_node, which needs the cameras' poses in /tf."/>
  <arg name="queue_depth" default="" description="How many frames may wait to be processed."/>
  <arg name="model" default="" description="A model folder, or default, fast or scanlines."/>
  <arg name="fov" default="" description="The horizontal field of view in degrees, for a camera with no usable CameraInfo."/>
  <arg name="robot_height" default="" description="The robots' height in metres, if they are not NAOs."/>
  <arg name="top_frame" default="" description="The upper camera's optical frame in /tf, if it is not the image's."/>
  <arg name="bottom_frame" default="" description="The lower camera's optical frame in /tf, if it is not the image's."/>
  <arg name="footprint" default="false" description="Start nao_footprint_node, for a URDF that has no base_footprint."/>
  <arg name="config" default="$(find-pkg-share onboard_vision)/config/nao.yaml" description="Parameter file. An argument that is given wins over it."/>
  <arg name="offsets" default="$(var config)" description="The cameras' offsets, as `nao-detector calibrate` writes them."/>

  <set_env name="FASTDDS_DEFAULT_PROFILES_FILE" value="$(env FASTDDS_DEFAULT_PROFILES_FILE $(env FASTRTPS_DEFAULT_PROFILES_FILE $(find-pkg-share onboard_vision)/config/fastdds_large_images.xml))"/>
  <set_env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(env FASTRTPS_DEFAULT_PROFILES_FILE $(env FASTDDS_DEFAULT_PROFILES_FILE))"/>
  <include file="$(find-pkg-share onboard_vision)/launch/require_files.py"/>
  <include file="$(find-pkg-share onboard_vision)/launch/shutdown_on_exit.py"/>
  <!-- A parameter called `launch.NAME` overrides the file's value of NAME, unless it is empty. -->
  <group>
    <push-ros-namespace namespace="$(var namespace)"/>
    <node pkg="onboard_vision" exec="nao_detector_node" namespace="$(var top_camera)" output="screen">
      <!-- naoqi_driver2 calls the upper camera `front`. -->
      <param name="other_camera" value="../front"/>
      <param from="$(var config)"/>
      <param from="$(var offsets)"/>
      <param name="launch.model" value="$(var model)" type="str"/>
      <param name="launch.queue_depth" value="$(var queue_depth)" type="str"/>
      <param name="launch.fov" value="$(var fov)" type="str"/>
      <param name="launch.robot_height" value="$(var robot_height)" type="str"/>
      <param name="launch.camera_frame" value="$(var top_frame)" type="str"/>
      <remap from="image_raw" to="$(var top_image)"/>
      <remap from="camera_info" to="$(var top_info)"/>
    </node>
    <node pkg="onboard_vision" exec="nao_detector_node" namespace="$(var bottom_camera)" output="screen">
      <param from="$(var config)"/>
      <param from="$(var offsets)"/>
      <param name="launch.model" value="$(var model)" type="str"/>
      <param name="launch.queue_depth" value="$(var queue_depth)" type="str"/>
      <param name="launch.fov" value="$(var fov)" type="str"/>
      <param name="launch.robot_height" value="$(var robot_height)" type="str"/>
      <param name="launch.camera_frame" value="$(var bottom_frame)" type="str"/>
      <remap from="image_raw" to="$(var bottom_image)"/>
      <remap from="camera_info" to="$(var bottom_info)"/>
    </node>
    <node pkg="onboard_vision" exec="nao_field_node" output="screen" if="$(var field)">
      <remap from="camera/top/robot_boxes" to="$(var top_camera)/robot_boxes"/>
      <remap from="camera/bottom/robot_boxes" to="$(var bottom_camera)/robot_boxes"/>
      <param from="$(var config)"/>
      <param name="launch.robot_height" value="$(var robot_height)" type="str"/>
    </node>
    <node pkg="onboard_vision" exec="nao_footprint_node" output="screen" if="$(var footprint)">
      <param from="$(var config)"/>
    </node>
  </group>
</launch>
