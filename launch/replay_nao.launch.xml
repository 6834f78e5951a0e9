<launch>
  <arg name="bag" description="A bag folder, or an mcap, db3 or ROS 1 file."/>
  <arg name="topic" default="" description="Play only this image topic."/>
  <arg name="top_topic" default="" description="The bag's upper camera, if its name does not say so."/>
  <arg name="bottom_topic" default="" description="The bag's lower camera."/>
  <arg name="rate" default="1.0" description="Speed, as a multiple of real time."/>
  <arg name="loop" default="false" description="Start again at the end."/>
  <arg name="queue_depth" default="100" description="How many frames may wait. It is high, so that a replay skips no frame."/>
  <arg name="model" default="" description="A model folder, or default, fast or scanlines."/>
  <arg name="fov" default="" description="The horizontal field of view in degrees, for a camera with no usable CameraInfo."/>
  <arg name="robot_height" default="" description="The robots' height in metres, if they are not NAOs."/>
  <arg name="top_frame" default="" description="The upper or only camera's optical frame in /tf, if it is not the image's."/>
  <arg name="bottom_frame" default="" description="The lower camera's optical frame in /tf, if it is not the image's."/>
  <arg name="footprint" default="false" description="Start nao_footprint_node, for a URDF that has no base_footprint."/>
  <arg name="config" default="$(find-pkg-share onboard_vision)/config/nao.yaml" description="Parameter file. An argument that is given wins over it."/>
  <arg name="offsets" default="$(var config)" description="The cameras' offsets, as `nao-detector calibrate` writes them."/>

  <set_env name="FASTDDS_DEFAULT_PROFILES_FILE" value="$(env FASTDDS_DEFAULT_PROFILES_FILE $(env FASTRTPS_DEFAULT_PROFILES_FILE $(find-pkg-share onboard_vision)/config/fastdds_large_images.xml))"/>
  <set_env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(env FASTRTPS_DEFAULT_PROFILES_FILE $(env FASTDDS_DEFAULT_PROFILES_FILE))"/>
  <include file="$(find-pkg-share onboard_vision)/launch/require_files.py"/>
  <include file="$(find-pkg-share onboard_vision)/launch/shutdown_on_exit.py"/>
  <!-- A bag with both cameras uses the robot's own launch file. A bag with one gets one detector. -->
  <set_env name="REPLAY_BAG" value="$(var bag)"/>
  <set_env name="REPLAY_TOPIC" value="$(var topic)"/>
  <let name="feed" value="$(command '$(exec-in-pkg bag_player onboard_vision) --nao-feed' ignore)"/>
  <let name="has_both" value="$(eval &quot;'$(var feed)' == 'nao'&quot;)"/>
  <include file="$(find-pkg-share onboard_vision)/launch/nao.launch.xml" if="$(var has_both)">
    <arg name="queue_depth" value="$(var queue_depth)"/>
    <arg name="model" value="$(var model)"/>
    <arg name="fov" value="$(var fov)"/>
    <arg name="robot_height" value="$(var robot_height)"/>
    <arg name="top_frame" value="$(var top_frame)"/>
    <arg name="bottom_frame" value="$(var bottom_frame)"/>
    <arg name="footprint" value="$(var footprint)"/>
    <arg name="config" value="$(var config)"/>
    <arg name="offsets" value="$(var offsets)"/>
  </include>
  <node pkg="onboard_vision" exec="nao_detector_node" output="screen" unless="$(var has_both)">
    <param from="$(var config)"/>
    <param from="$(var offsets)"/>
    <param name="launch.model" value="$(var model)" type="str"/>
    <param name="launch.queue_depth" value="$(var queue_depth)" type="str"/>
    <param name="launch.fov" value="$(var fov)" type="str"/>
    <param name="launch.robot_height" value="$(var robot_height)" type="str"/>
    <param name="launch.camera_frame" value="$(var top_frame)" type="str"/>
  </node>
  <group unless="$(var has_both)">
    <node pkg="onboard_vision" exec="nao_footprint_node" output="screen" if="$(var footprint)">
      <param from="$(var config)"/>
    </node>
  </group>
  <node pkg="onboard_vision" exec="nao_field_node" output="screen" unless="$(var has_both)">
    <param from="$(var config)"/>
    <param name="launch.robot_height" value="$(var robot_height)" type="str"/>
  </node>
  <node pkg="onboard_vision" exec="bag_player" output="screen">
    <param name="feed" value="$(var feed)"/>
    <param name="bag" value="$(var bag)" type="str"/>
    <param name="topic" value="$(var topic)" type="str"/>
    <param name="top_topic" value="$(var top_topic)" type="str"/>
    <param name="bottom_topic" value="$(var bottom_topic)" type="str"/>
    <param name="rate" value="$(var rate)"/>
    <param name="loop" value="$(var loop)"/>
  </node>
</launch>
