"""The messages that both ways of judging a picture give."""

OUT_OF_FOCUS = "the image is out of focus: check the lens, and the board's height"
SMEARED = "the image is smeared by motion: stop the board, or shorten the exposure"
TOO_DARK = "the image is too dark: check the light, the lens cap and the exposure"
OVEREXPOSED = "the image is overexposed, with {share:.0%} of it clipped by glare"
WASHED_OUT = "the image is overexposed or veiled by glare: nothing in it is dark"
GLARE = "the image is clipped by glare, which hides {share:.1%} of it: move or diffuse the light"
ONLY_NOISE = "the image holds only noise: no board is in view, or the camera has no signal"
ONLY_LINES = "the image holds only straight lines, such as rails: no board is in view"
ONLY_TEXTURE = "the image holds only an even texture, such as a belt's: no board is in view"
COVERED = (
    "{share:.0%} of the image shows nothing, and the rest runs off its edge: "
    "is the lens covered, or the board out of place?"
)
