<launch>
  <arg name="bag" description="A bag folder, or an mcap or db3 file."/>
  <arg name="topic" default="" description="The bag's image topic, if it has several."/>
  <arg name="rate" default="1.0" description="Speed, as a multiple of real time."/>
  <arg name="loop" default="false" description="Start again at the end."/>
  <arg name="model" default="" description="A model folder, or fast or scanlines."/>
  <arg name="config" default="$(find-pkg-share onboard_vision)/config/replay.yaml" description="Parameter file."/>

  <set_env name="FASTDDS_DEFAULT_PROFILES_FILE" value="$(env FASTDDS_DEFAULT_PROFILES_FILE $(find-pkg-share onboard_vision)/config/fastdds_large_images.xml)"/>
  <set_env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(env FASTRTPS_DEFAULT_PROFILES_FILE $(env FASTDDS_DEFAULT_PROFILES_FILE))"/>
  <node pkg="onboard_vision" exec="nao_detector_node" output="screen" on_exit="shutdown">
    <param name="model" value="$(var model)" type="str"/>
    <param from="$(var config)"/>
  </node>
  <node pkg="onboard_vision" exec="bag_player" output="screen">
    <param name="feed" value="camera"/>
    <param name="bag" value="$(var bag)" type="str"/>
    <param name="topic" value="$(var topic)" type="str"/>
    <param name="rate" value="$(var rate)"/>
    <param name="loop" value="$(var loop)"/>
  </node>
</launch>
