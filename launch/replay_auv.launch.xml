<!-- Plays a bag to the diver pipeline, and ends when the last frame has been answered. -->
<launch>
  <arg name="bag" description="A bag folder, or an mcap, db3 or ROS 1 file."/>
  <arg name="left_topic" default="" description="The bag's left image topic, if no topic has `left` in its name."/>
  <arg name="right_topic" default="" description="The bag's right image topic, if no topic has `right` in its name."/>
  <arg name="rate" default="1.0" description="The speed, as a multiple of real time."/>
  <arg name="loop" default="false" description="Start again at the end."/>
  <arg name="queue_depth" default="100" description="How many frames may wait. The queue is deep, so that a replay answers every frame."/>
  <arg name="model" default="" description="A model folder, or the name of a shipped model: default, fast or scuba. If you give only a language, its own model is used."/>
  <arg name="side_by_side" default="" description="Set it to true if each image on the left topic holds both views."/>
  <arg name="mono" default="" description="Set it to true if there is only one camera, on the left topic."/>
  <arg name="confirm" default="" description="Set it to false to send commands without the diver's confirmation. The default is true."/>
  <arg name="language" default="" description="A language file, or the name of a shipped language: caddian or scuba. The default is the one that the model reads."/>
  <arg name="fov" default="" description="The horizontal field of view in degrees, for a camera with no usable CameraInfo."/>
  <arg name="image_kind" default="" description="Whether the images are raw or rectified, if their topics' names do not say."/>
  <arg name="threads" default="" description="How many threads the diver detector may use."/>
  <arg name="config" default="$(find-pkg-share onboard_vision)/config/auv.yaml" description="A parameter file. Any argument that you give overrides its value there."/>

  <include file="$(find-pkg-share onboard_vision)/launch/auv.launch.xml">
    <arg name="queue_depth" value="$(var queue_depth)"/>
    <arg name="model" value="$(var model)"/>
    <arg name="side_by_side" value="$(var side_by_side)"/>
    <arg name="mono" value="$(var mono)"/>
    <arg name="confirm" value="$(var confirm)"/>
    <arg name="language" value="$(var language)"/>
    <arg name="fov" value="$(var fov)"/>
    <arg name="image_kind" value="$(var image_kind)"/>
    <arg name="threads" value="$(var threads)"/>
    <arg name="config" value="$(var config)"/>
  </include>
  <node pkg="onboard_vision" exec="bag_player" output="screen">
    <param name="feed" value="stereo"/>
    <param name="bag" value="$(var bag)" type="str"/>
    <param name="left_topic" value="$(var left_topic)" type="str"/>
    <param name="right_topic" value="$(var right_topic)" type="str"/>
    <param name="launch.side_by_side" value="$(var side_by_side)" type="str"/>
    <param name="launch.mono" value="$(var mono)" type="str"/>
    <param name="launch.image_kind" value="$(var image_kind)" type="str"/>
    <param name="rate" value="$(var rate)"/>
    <param name="loop" value="$(var loop)"/>
  </node>
</launch>
