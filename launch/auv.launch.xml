<launch>
  <arg name="model" default="" description="A model folder. Empty is the shipped model."/>
  <arg name="namespace" default="" description="The vehicle's namespace."/>
  <arg name="left" default="left/image_rect_color" description="The left image topic, with camera_info beside it."/>
  <arg name="right" default="right/image_rect_color" description="The same for the right."/>
  <arg name="side_by_side" default="false" description="The left topic's images hold both views."/>
  <arg name="config" default="$(find-pkg-share onboard_vision)/config/auv.yaml" description="Parameter file."/>

  <set_env name="FASTDDS_DEFAULT_PROFILES_FILE" value="$(env FASTDDS_DEFAULT_PROFILES_FILE $(find-pkg-share onboard_vision)/config/fastdds_large_images.xml)"/>
  <set_env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(env FASTRTPS_DEFAULT_PROFILES_FILE $(env FASTDDS_DEFAULT_PROFILES_FILE))"/>
  <group>
    <push-ros-namespace namespace="$(var namespace)"/>
    <node pkg="onboard_vision" exec="dare_node" output="screen" on_exit="shutdown">
      <param name="model" value="$(var model)" type="str"/>
      <param name="side_by_side" value="$(var side_by_side)"/>
      <param from="$(var config)"/>
      <remap from="left/image_rect_color" to="$(var left)"/>
      <remap from="right/image_rect_color" to="$(var right)"/>
    </node>
    <node pkg="onboard_vision" exec="caddian_node" output="screen" on_exit="shutdown">
      <param from="$(var config)"/>
    </node>
  </group>
</launch>
