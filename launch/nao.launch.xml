<launch>
  <arg name="namespace" default="" description="The robot's namespace."/>
  <arg name="top_camera" default="camera/top" description="Namespace of the upper camera's image_raw and camera_info."/>
  <arg name="bottom_camera" default="camera/bottom" description="The same for the lower camera."/>
  <arg name="model" default="" description="A model folder, or fast or scanlines."/>
  <arg name="config" default="$(find-pkg-share onboard_vision)/config/nao.yaml" description="Parameter file."/>

  <set_env name="FASTDDS_DEFAULT_PROFILES_FILE" value="$(env FASTDDS_DEFAULT_PROFILES_FILE $(find-pkg-share onboard_vision)/config/fastdds_large_images.xml)"/>
  <set_env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(env FASTRTPS_DEFAULT_PROFILES_FILE $(env FASTDDS_DEFAULT_PROFILES_FILE))"/>
  <group>
    <push-ros-namespace namespace="$(var namespace)"/>
    <node pkg="onboard_vision" exec="nao_detector_node" namespace="$(var top_camera)" output="screen" on_exit="shutdown">
      <param name="model" value="$(var model)" type="str"/>
      <param from="$(var config)"/>
    </node>
    <node pkg="onboard_vision" exec="nao_detector_node" namespace="$(var bottom_camera)" output="screen" on_exit="shutdown">
      <param name="model" value="$(var model)" type="str"/>
      <param from="$(var config)"/>
    </node>
  </group>
</launch>
