<launch>
  <arg name="bag" description="A bag folder, or an mcap or db3 file."/>
  <arg name="model" default="" description="A model folder. Empty is the shipped model."/>
  <arg name="left_topic" default="" description="The bag's left image topic, if its name does not say so."/>
  <arg name="right_topic" default="" description="The bag's right image topic."/>
  <arg name="side_by_side" default="false" description="The left topic's images hold both views."/>
  <arg name="rate" default="1.0" description="Speed, as a multiple of real time."/>
  <arg name="loop" default="false" description="Start again at the end."/>
  <arg name="config" default="$(find-pkg-share onboard_vision)/config/replay.yaml" description="Parameter file."/>

  <set_env name="FASTDDS_DEFAULT_PROFILES_FILE" value="$(env FASTDDS_DEFAULT_PROFILES_FILE $(find-pkg-share onboard_vision)/config/fastdds_large_images.xml)"/>
  <set_env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(env FASTRTPS_DEFAULT_PROFILES_FILE $(env FASTDDS_DEFAULT_PROFILES_FILE))"/>
  <include file="$(find-pkg-share onboard_vision)/launch/auv.launch.xml">
    <arg name="model" value="$(var model)"/>
    <arg name="side_by_side" value="$(var side_by_side)"/>
    <arg name="config" value="$(var config)"/>
  </include>
  <node pkg="onboard_vision" exec="bag_player" output="screen">
    <param name="feed" value="stereo"/>
    <param name="bag" value="$(var bag)" type="str"/>
    <param name="left_topic" value="$(var left_topic)" type="str"/>
    <param name="right_topic" value="$(var right_topic)" type="str"/>
    <param name="side_by_side" value="$(var side_by_side)"/>
    <param name="rate" value="$(var rate)"/>
    <param name="loop" value="$(var loop)"/>
  </node>
</launch>
