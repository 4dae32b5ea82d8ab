NAME = "<b>a_b & 50% $x$ #1 =1+1 힘"
LABEL = "<i>fast</i> &amp; $x$"
PASSWORD = "a long password"
