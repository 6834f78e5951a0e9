<launch>
  <arg name="bag" description="A bag folder, or an mcap or db3 file."/>
  <arg name="model" description="A model folder, as dare train writes it."/>
  <arg name="left_topic" default="" description="The bag's left image topic, if its name does not say so."/>
  <arg name="right_topic" default="" description="The bag's right image topic."/>
  <arg name="rate" default="1.0" description="Speed, as a multiple of real time."/>
  <arg name="loop" default="false" description="Start again at the end."/>
  <arg name="config" default="$(find-pkg-share onboard_vision)/config/replay.yaml" description="Parameter file."/>

  <include file="$(find-pkg-share onboard_vision)/launch/auv.launch.xml">
    <arg name="model" value="$(var model)"/>
    <arg name="config" value="$(var config)"/>
  </include>
  <node pkg="onboard_vision" exec="bag_player" output="screen">
    <param name="feed" value="stereo"/>
    <param name="bag" value="$(var bag)" type="str"/>
    <param name="left_topic" value="$(var left_topic)" type="str"/>
    <param name="right_topic" value="$(var right_topic)" type="str"/>
    <param name="rate" value="$(var rate)"/>
    <param name="loop" value="$(var loop)"/>
  </node>
</launch>
