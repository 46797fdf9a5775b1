"""Pages of known lines in many scripts, clean and as poor scans, for `line_reader.py`."""

import io
import random
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ocrserve.document import Box
from ocrserve.similarity import split_words

READABLE = {
    "en": "The harbour committee will meet on Tuesday to review all quotations for dredging, "
    "which Mrs McAllister's office found difficult; see (Appendix II) for iPhone and PDF fees.",
    "de": "Bitte überweisen Sie den fälligen Betrag für die Größe der Lieferung, außerdem müssen "
    "Änderungen schriftlich bei der GmbH bestätigt werden.",
    "fr": "Le comité s'est réuni à l'hôtel de ville, où l'été dernier chaque élève a reçu une "
    "réponse très complète sur le coût des œuvres.",
    "pl": "Zażądano, aby spółka przesłała wszystkie faktury oraz część załączników do końca "
    "miesiąca, gdyż księgowość źle je policzyła.",
    "zh-cn": "本公司自下月起调整付款方式，请各供应商于月底前开具发票并核对银行账号。"
    "会议讨论了港口疏浚工程的预算、进度和安全问题，一致同意尽快开始施工。",
    "zh-tw": "學而時習之，不亦說乎。有朋自遠方來，不亦樂乎。臺灣的經濟發展與國際貿易關係密切，"
    "圖書館藏有許多珍貴的歷史文獻。",
    "ja": "港の委員会は火曜日に集まって、北の水路の工事について話し合いました。"
    "サービスの料金やスケジュールはちょっと変わるかもしれません。",
}
UNREADABLE = {
    "ru": "Уважаемый Пётр Ильич, сообщаем, что задолженность по договору составляет крупную "
    "сумму. Просим оплатить её не позднее срока на счёт нашего общества в городе Москва.",
    "el": "Η επιτροπή του λιμανιού συνεδρίασε την Τρίτη για να εξετάσει τις προσφορές και το "
    "κόστος των έργων στο βόρειο κανάλι.",
    "ar": "اجتمعت لجنة الميناء يوم الثلاثاء لمراجعة أعمال تعميق القناة الشمالية وقد تراكم الطمي",
    "he": "ועדת הנמל התכנסה ביום שלישי כדי לבחון את ההצעות ואת עלות העבודות בתעלה הצפונית",
    "ko": "항만 위원회는 화요일에 모여 북쪽 수로의 공사 비용과 일정을 검토하고 계약을 승인했습니다",
    "th": "คณะกรรมการ ท่าเรือ ประชุมกัน ในวันอังคาร เพื่อพิจารณา ข้อเสนอ และค่าใช้จ่าย ของโครงการ",
    "hi": "बंदरगाह समिति ने मंगलवार को उत्तरी नहर के काम की लागत और प्रस्तावों पर विचार किया",
    "vi": "Ủy ban cảng đã họp vào thứ Ba để xem xét các báo giá và chi phí nạo vét tuyến luồng "
    "phía bắc của thành phố trước mùa mưa.",
    "ka": "ნავსადგურის კომიტეტი სამშაბათს შეიკრიბა სამუშაოების ღირებულების განსახილველად",
    "hy": "Նավահանգստի հանձնաժողովը երեքշաբթի հավաքվեց քննարկելու աշխատանքների արժեքը",
}
HANDS = {"hand 1": ("DkgHandwriting",), "hand 2": ("Breip",), "hand 3": ("Kristi",)}
"""Typefaces that imitate handwriting. They are neater than most real hands."""
UNREADABLE |= dict.fromkeys(HANDS, READABLE["en"])
FAMILIES = HANDS | {
    "ar": ("Noto Naskh Arabic", "DejaVu Sans"),
    "he": ("Noto Serif Hebrew", "DejaVu Sans"),
    "th": ("Noto Serif Thai", "Noto Sans Thai"),
    "hi": ("Noto Serif Devanagari", "Noto Sans Devanagari"),
    "ka": ("DejaVu Serif", "DejaVu Sans"),
    "hy": ("DejaVu Serif", "DejaVu Sans"),
    "ko": ("Noto Serif CJK KR", "Noto Sans CJK KR"),
    "ja": ("Noto Serif CJK JP", "Noto Sans CJK JP"),
    "zh-cn": ("Noto Serif CJK SC", "Noto Sans CJK SC"),
    "zh-tw": ("Noto Serif CJK TC", "Noto Sans CJK TC"),
}
OTHER_FAMILIES = (
    "Liberation Serif",
    "Liberation Sans",
    "Liberation Mono",
    "Liberation Serif:italic",
    "DejaVu Sans:bold",
)
FONT_PACKAGES = (
    "fonts-noto-core fonts-noto-cjk fonts-liberation fonts-dejavu-core fonts-dkg-handwriting "
    "fonts-breip fonts-kristi"
)
QUALITIES = ("clean", "scan", "fax")
UNSPACED = ("zh-cn", "zh-tw", "ja")
WIDTH, HEIGHT, MARGIN, ROWS = 1500, 2100, 100, 12


@dataclass(frozen=True)
class Printed:
    text: str
    box: Box
    readable: bool


@dataclass(frozen=True)
class Sample:
    kind: str
    quality: str
    pixels: np.ndarray
    lines: list[Printed]


def samples(seed: int) -> Iterator[Sample]:
    """Each language alone, each unreadable one among English lines, and vertical writing."""
    rng = random.Random(seed)
    for quality in QUALITIES:
        for language in READABLE | UNREADABLE:
            yield _sample(language, [language] * ROWS, quality, rng)
        for language in UNREADABLE:
            yield _sample(f"en+{language}", (["en"] * 4 + [language]) * 2, quality, rng)
        for language in UNSPACED:
            yield _sample(f"{language} vertical", [language] * (ROWS // 2), quality, rng)


def _font(language: str, size: int, rng: random.Random) -> ImageFont.FreeTypeFont:
    family = rng.choice(FAMILIES.get(language, OTHER_FAMILIES))
    command = ["fc-match", "-f", "%{file}\n%{index}\n%{family}", family]
    path, index, found = subprocess.check_output(command, text=True).splitlines()
    if family.partition(":")[0] not in found:
        raise SystemExit(f"The font {family} is missing. On Debian, install {FONT_PACKAGES}.")
    return ImageFont.truetype(path, size, int(index))


def _text(language: str, row: int, rng: random.Random) -> str:
    source = (READABLE | UNREADABLE)[language]
    words, space = (split_words(source), "") if language in UNSPACED else (source.split(), " ")
    count = rng.choice((1, 2, 4, 8, 9)) * (3 if language in UNSPACED else 1)
    start = rng.randrange(len(words))
    text = space.join((words * 2)[start : start + count]).lstrip("，。、")
    if row % 4 == 3 and language not in ("ar", "he", "th", "hi"):
        text += f"{space}{rng.uniform(1, 99999):,.2f}"
    return text.upper() if row % 6 == 0 and language != "ka" else text


def _sample(kind: str, languages: list[str], quality: str, rng: random.Random) -> Sample:
    page = Image.new("L", (WIDTH, HEIGHT), 255)
    draw, size, lines = ImageDraw.Draw(page), rng.randint(20, 28), []
    fonts = {language: _font(language, size, rng) for language in dict.fromkeys(languages)}
    pitch = size * rng.uniform(1.45, 1.9)
    for row, language in enumerate(languages):
        vertical = kind.endswith("vertical")
        text = _text(language, 1 if vertical else row, rng)
        at = (WIDTH - MARGIN - row * pitch, MARGIN) if vertical else (MARGIN, MARGIN + row * pitch)
        style = {"font": fonts[language], "direction": "ttb" if vertical else None}
        draw.text(at, text, fill=0, **style)
        box = np.array(draw.textbbox(at, text, **style)) / (WIDTH, HEIGHT, WIDTH, HEIGHT)
        lines.append(Printed(text, tuple(box), language in READABLE))
    return Sample(kind, quality, _degraded(np.array(page), quality, rng), lines)


def _degraded(pixels: np.ndarray, quality: str, rng: random.Random) -> np.ndarray:
    if quality == "clean":
        return pixels
    noise = np.random.default_rng(rng.getrandbits(32))
    if quality == "fax":
        small = cv2.resize(pixels, None, fx=1, fy=0.55, interpolation=cv2.INTER_AREA)
        dots = (small + noise.normal(0, 22, small.shape) > 165).astype(np.uint8) * 255
        return cv2.resize(dots, (WIDTH, HEIGHT))
    faded = cv2.GaussianBlur(pixels, (0, 0), 1.1) * 0.65 + 60 + noise.normal(0, 9, pixels.shape)
    file = io.BytesIO()
    Image.fromarray(faded.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=35)
    return np.array(Image.open(file))
