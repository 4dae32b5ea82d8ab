<mujoco model="six_joint_arm">
  <compiler angle="degree"/>
  <default>
    <joint range="-170 170"/>
    <geom type="capsule" size="0.035" density="900"/>
  </default>
  <worldbody>
    <body name="base">
      <geom type="cylinder" size="0.07 0.05" pos="0 0 0.05"/>
      <body name="turret" pos="0 0 0.1">
        <joint name="waist" axis="0 0 1"/>
        <geom fromto="0 0 0 0 0 0.05" size="0.05"/>
        <body name="upper_arm" pos="0 0 0.06">
          <joint name="shoulder" axis="0 1 0" range="-110 110"/>
          <geom fromto="0 0 0 0 0 0.3" size="0.04"/>
          <body name="forearm" pos="0 0 0.3">
            <joint name="elbow" axis="0 1 0" range="-150 150"/>
            <geom fromto="0 0 0 0 0 0.16"/>
            <body name="lower_forearm" pos="0 0 0.16">
              <joint name="forearm_roll" axis="0 0 1"/>
              <geom fromto="0 0 0 0 0 0.16" size="0.03"/>
              <body name="wrist" pos="0 0 0.16">
                <joint name="wrist_pitch" axis="0 1 0" range="-125 125"/>
                <geom fromto="0 0 0 0 0 0.04" size="0.028"/>
                <body name="hand" pos="0 0 0.07">
                  <joint name="wrist_roll" axis="0 0 1"/>
                  <geom type="cylinder" size="0.025 0.005" pos="0 0 0.005"/>
                  <site name="flange" pos="0 0 0.01"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
