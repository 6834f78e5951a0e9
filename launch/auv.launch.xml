<launch>
  <arg name="model" description="A model folder, as dare train writes it."/>
  <arg name="namespace" default="" description="The vehicle's namespace."/>
  <arg name="left" default="left/image_rect_color" description="The left image topic."/>
  <arg name="right" default="right/image_rect_color" description="The right image topic."/>
  <arg name="config" default="$(find-pkg-share onboard_vision)/config/auv.yaml" description="Parameter file."/>

  <group>
    <push-ros-namespace namespace="$(var namespace)"/>
    <node pkg="onboard_vision" exec="dare_node" output="screen" on_exit="shutdown">
      <param name="model" value="$(var model)" type="str"/>
      <param from="$(var config)"/>
      <remap from="left/image_rect_color" to="$(var left)"/>
      <remap from="right/image_rect_color" to="$(var right)"/>
    </node>
    <node pkg="onboard_vision" exec="caddian_node" output="screen" on_exit="shutdown">
      <param from="$(var config)"/>
    </node>
  </group>
</launch>
