<!-- Starts the diver pipeline on live cameras: dare_node, and caddian_node behind it. -->
<launch>
  <arg name="namespace" default="" description="The vehicle's namespace."/>
  <arg name="left" default="left/image_rect_color" description="The left image topic. Its camera_info is read from the same namespace."/>
  <arg name="right" default="right/image_rect_color" description="The right image topic. Its camera_info is read from the same namespace."/>
  <arg name="queue_depth" default="" description="How many frames may wait. When the queue is full, the oldest is dropped."/>
  <arg name="model" default="" description="A model folder, or the name of a shipped model: default, fast or scuba. If you give only a language, its own model is used."/>
  <arg name="side_by_side" default="" description="Set it to true if each image on the left topic holds both views."/>
  <arg name="mono" default="" description="Set it to true if there is only one camera, on the left topic."/>
  <arg name="confirm" default="" description="Set it to false to send commands without the diver's confirmation. The default is true."/>
  <arg name="language" default="" description="A language file, or the name of a shipped language: caddian or scuba. The default is the one that the model reads."/>
  <arg name="fov" default="" description="The horizontal field of view in degrees, for a camera with no usable CameraInfo."/>
  <arg name="image_kind" default="" description="Whether the images are raw or rectified, if their topics' names do not say."/>
  <arg name="threads" default="" description="How many threads the diver detector may use."/>
  <arg name="config" default="$(find-pkg-share onboard_vision)/config/auv.yaml" description="A parameter file. Any argument that you give overrides its value there."/>

  <!-- Use our Fast DDS profile for large images, unless the user has set one. The variable has two names, depending on the ROS release. -->
  <set_env name="FASTDDS_DEFAULT_PROFILES_FILE" value="$(env FASTDDS_DEFAULT_PROFILES_FILE $(env FASTRTPS_DEFAULT_PROFILES_FILE $(find-pkg-share onboard_vision)/config/fastdds_large_images.xml))"/>
  <set_env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(env FASTRTPS_DEFAULT_PROFILES_FILE $(env FASTDDS_DEFAULT_PROFILES_FILE))"/>
  <include file="$(find-pkg-share onboard_vision)/launch/require_files.py"/>
  <include file="$(find-pkg-share onboard_vision)/launch/shutdown_on_exit.py"/>
  <!-- The nodes use `launch.NAME` as the parameter NAME, in place of the file's value. An empty one is ignored. -->
  <group>
    <push-ros-namespace namespace="$(var namespace)"/>
    <node pkg="onboard_vision" exec="dare_node" output="screen">
      <param from="$(var config)"/>
      <param name="launch.model" value="$(var model)" type="str"/>
      <param name="launch.language" value="$(var language)" type="str"/>
      <param name="launch.side_by_side" value="$(var side_by_side)" type="str"/>
      <param name="launch.mono" value="$(var mono)" type="str"/>
      <param name="launch.queue_depth" value="$(var queue_depth)" type="str"/>
      <param name="launch.fov" value="$(var fov)" type="str"/>
      <param name="launch.image_kind" value="$(var image_kind)" type="str"/>
      <param name="launch.threads" value="$(var threads)" type="str"/>
      <remap from="left/image_rect_color" to="$(var left)"/>
      <remap from="right/image_rect_color" to="$(var right)"/>
    </node>
    <node pkg="onboard_vision" exec="caddian_node" output="screen">
      <param from="$(var config)"/>
      <param name="launch.confirm" value="$(var confirm)" type="str"/>
      <param name="launch.language" value="$(var language)" type="str"/>
    </node>
  </group>
</launch>
