"""Whether a header names another organ than the breast."""

import re

from pydicom import Dataset

from shadowlayer.readers.dicom.invenia import is_automated

# The words follow the standard's terms for Body Part Examined (PS3.16, annex L) and for an ultrasound's Image Type
# (PS3.3, C.8.5.6.1.1), with the short forms of scanners' presets. Those that fit a breast too, such as CHEST, AXILLA,
# SMALL PARTS or BIOPSY, are in neither list. Stems match anywhere, since the standard's terms run words together.
_BREAST = re.compile(r"BREAST|MAMM|NIPPLE|\b(ABUS|ABVS|BRST|BRUST|BORST|SEINS?|MAMAS?|MAMARIA|SENO)\b")
_OTHER_STEMS = (
    "ABDOM PERITONE HEPAT PANCREA SPLEEN SPLENIC BILIAR BLADDER BOWEL APPENDIX STOMACH ESOPHAG DUODEN JEJUN INTESTIN "
    "KIDNEY RENAL URINARY URETER URETHR UROLOG PROSTAT SCROT TESTIS TESTES TESTIC PENIS PENILE RECTAL RECTUM "
    "PELVI UTERUS UTERINE OVAR ADNEX CERVI VAGIN ENDOMETRI ENDOCAVIT GYNECO GYNAECO OBSTET FETAL FOETAL FETUS "
    "PREGNAN TRIMESTER PLACENT HEART CARDI CORONARY AORT VASCULAR CAROTID JUGULAR ARTERY ARTERIAL VENOUS FEMORAL "
    "POPLITEAL THYROID PAROTID SALIVARY SUBMANDIB LARYN TONGUE BRAIN CRANI CEREB SKULL OPHTHALM OCULAR "
    "MUSCULOSKEL SHOULDER ELBOW WRIST FINGER THUMB FOREARM HUMERUS THIGH FEMUR PATELLA ANKLE ACHILLES TENDON "
    "EXTREMIT SPINE LUMBAR INGUINAL BUTTOCK GLUTE NERVE PLEURA"
)
_OTHER_WORDS = (
    "ABD RUQ LIVER COLON ILEUM ANUS GROIN HERNIA OB GYN OBGYN TEE TTE VASC VEIN DVT NECK HEAD HEADNECK FACE JAW EYE "
    "ORBIT MSK ARM UPPERARM HAND HIP LEG LOWERLEG KNEE CALF FOOT FEET HEEL TOE LIMB JOINT LUNG"
)
_OTHER_ORGAN = re.compile(rf"{'|'.join(_OTHER_STEMS.split())}|\b({'|'.join(_OTHER_WORDS.split())})S?\b")
_NO_ORGAN = re.compile(r"HAND HELD|FREE HAND|ARMS? (UP|RAISED)|VASCULARITY")


def other_organ(header: Dataset) -> str | None:
    """Look for another organ in the attributes that may name one, quoting none of them.

    The first attribute that names the breast alone, or another organ alone, decides. A study's description comes
    after the image's own attributes, since one study may cover several organs.

    Args:
        header: From `read_header`.

    Returns:
        A clause that names the attribute, or None if the image may be of a breast.
    """
    regions = header.get("AnatomicRegionSequence") or ()
    attributes = {
        "Body Part Examined": header.get("BodyPartExamined"),
        "Anatomic Region": [region.get("CodeMeaning") for region in regions],
        "its scanner": "breast" if is_automated(header) else None,
        "Image Type": header.get("ImageType", ())[2:3],
        "Study Description": header.get("StudyDescription"),
        "Series Description": header.get("SeriesDescription"),
        "Protocol Name": header.get("ProtocolName"),
    }
    for title, value in attributes.items():
        words = _NO_ORGAN.sub("", re.sub("[^A-Z]+", " ", str(value or "").upper()))
        is_breast = bool(_BREAST.search(words))
        if is_breast != bool(_OTHER_ORGAN.search(words)):
            return None if is_breast else f"its header names another organ in {title}"
    return None
