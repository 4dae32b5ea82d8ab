robot: arm.xml
flange: flange
tool: {length_mm: 120, tip_radius_mm: 1.5}
part: {mesh: dome.stl, units: mm, position_m: [0.45, 0, 0], range_mm: 15}
path: dome.csv
force_n: {min: 0.5, max: 60}
