"""One light without shadows or highlights, so that both renderers draw a scene alike."""

TO_LIGHT = (0.3, -0.4, 0.866)
AMBIENT = 0.45

_DIRECTION = " ".join(str(-component) for component in TO_LIGHT)
_AMBIENT, _DIFFUSE = f"{AMBIENT} " * 3, f"{1 - AMBIENT} " * 3

LIGHT = f"""
<light directional="true" castshadow="false" dir="{_DIRECTION}" ambient="{_AMBIENT}" diffuse="{_DIFFUSE}"
       specular="0 0 0"/>"""
VISUAL = """
<statistic extent="1"/>
<visual><headlight active="0"/><map znear="0.004" zfar="5"/><global offwidth="512" offheight="512"/></visual>"""
