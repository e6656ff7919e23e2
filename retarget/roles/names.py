"""What a bone's name suggests. Names are evidence only: many mislead, and some rigs have none."""

import re
import unicodedata
from functools import lru_cache

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\x00-\x7f]+")
_SIDES = {"l": "left", "left": "left", "lf": "left", "r": "right", "right": "right", "rt": "right"}
# Searched in the name's words, in lower case, with a space before and after each.
_HINTS = {
    "hips": r" (hips?|pelvis) |下半身|腰 ",
    "neck": r" neck |首 ",
    "head": r" head |頭 ",
    "shoulder": r" (clavicle|collar|collarbone|shoulder) |肩 ",
    "upper_arm": r" (up(per)? ?arm|shldr|humerus) |(?<!fore)(?<!lower)(?<!low) arm (?!lower)|腕 ",
    "forearm": r" ((fore|lo(w|wer)?) ?arm|arm lower|elbow) |ひじ |肘 ",
    "hand": r" (hand|wrist) |手首 ",
    "thigh": r" (thigh|up(per)? ?leg|leg upper|femur) |足 ",
    "shin": r" (shin|calf|knee|lo(w|wer)? ?leg|leg lower) |ひざ |膝 ",
    "foot": r" (foot|ankle) |足首 ",
    "toe": r" (toes?|toebase|ball) |つま先 |足先 ex",
    "thumb": r"thumb|親指",
    "index": r"index|人差?指",
    "middle": r" mid(dle)? |中指",
    "ring": r" ring |薬指",
    "little": r"pinky|pinkie|little|小指",
    "root": r" (root|master|reference) |全ての親",
    "twist": r"twist| roll |捩",
    "end": r" (end|tip|nub|top|site|leaf) |(?<!つま)先 (?!ex)",
    "other": (
        r" (ik|pole|target|ctrl|control|mch|share|corrective|helper|dummy|shadow|socket|slot|handslot|weapon|prop"
        r"|heel|buttock|breast|skirt|hair|tail|cloth|coat|cape|wing|ear|eye|jaw) |髪|スカート|袖|[^\x00-\x7f] [dpc] "
    ),
}
_PATTERNS = {hint: re.compile(pattern) for hint, pattern in _HINTS.items()}
_BIPED_FINGER = re.compile(r" [lr] finger ([0-4])\d? ")
FINGERS = ("thumb", "index", "middle", "ring", "little")


@lru_cache(maxsize=4096)
def hints(name: str) -> frozenset[str]:
    """Return the roles and the side that the name suggests, or "twist", "end" and "other" for helper bones."""
    plain = unicodedata.normalize("NFKC", name).rpartition(":")[2]
    words = [word.lower() for word in _WORDS.findall(plain)]
    text = f" {' '.join(words)} "
    found = {hint for hint, pattern in _PATTERNS.items() if pattern.search(text)}
    found |= {_SIDES[word] for word in words if word in _SIDES}
    found |= {side for side, sign in (("left", "左"), ("right", "右")) if sign in plain}
    if found.isdisjoint(FINGERS) and (number := _BIPED_FINGER.search(text)):
        found.add(FINGERS[int(number[1])])
    if found & set(FINGERS):  # "LeftHandIndex1" is no hand.
        found.discard("hand")
    if found & {"end", "other"}:  # Nor is "HeadTop_End" a head, or "ik_foot_l" a foot.
        found &= {"end", "other", "left", "right", *FINGERS}
    elif "twist" in found:
        found &= {"twist", "neck", "left", "right"}
    return frozenset(found)
