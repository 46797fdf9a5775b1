"""Seeded text in several scripts. Small vocabularies make lines alike, which is the hard case."""

import random

VOCABULARIES = {
    "English": """the a of to and in shall not any within supplier buyer payment notice period
        delivery goods agreement liability written consent invoice harbour committee review tenant
        office effective first following quarterly insurance certificate days before after each
        account interest terminate either party property annual staff approved report""",
    "German": """der die das und nicht für über gemäß Lieferung Zahlung Käufer Verkäufer Frist
        Rechnung Betrag schriftlich Kündigung Vertrag Gewährleistung Mängel innerhalb spätestens
        Straße Größe Prüfung erfolgt müssen können Geschäftsführer Änderung jährlich Gebühr vor""",
    "French": """le la les de du et ne pas à dans société délai livraison paiement contrat
        résiliation écrit acheteur vendeur intérêts être après avant chaque année déclaration
        l'accord d'achat garantie première reçu français coût présente général facture""",
    "Chinese": """本 公司 合同 供应商 付款 通知 期限 交付 货物 协议 责任 书面 同意 发票 委员会
        审查 应当 不得 任何 之内 之前 之后 银行 账户 利息 终止 双方 财产 年度 报告 批准
        保险 证明 的 和 在""",
    "Japanese": """当社 契約 支払い 通知 期限 納品 商品 責任 書面 同意 請求書 委員会 審査
        は が を に の と します ください について により サービス データ 銀行 口座 利息 終了
        年度 報告 承認 保険""",
    "Russian": """и в не на по договор поставщик покупатель оплата уведомление срок поставка товар
        ответственность письменное согласие счёт комитет проверка должен любой после каждый банк
        проценты расторжение сторона имущество годовой отчёт страхование течение дней""",
    "Greek": """και το της με για δεν σύμβαση προμηθευτής αγοραστής πληρωμή ειδοποίηση προθεσμία
        παράδοση ευθύνη γραπτή συναίνεση τιμολόγιο επιτροπή έλεγχος πρέπει μετά κάθε τράπεζα""",
    "Arabic": """في من على إلى لا العقد المورد المشتري الدفع إشعار مدة التسليم البضائع المسؤولية
        موافقة فاتورة اللجنة مراجعة يجب أي بعد قبل كل البنك الحساب الفائدة إنهاء الطرف تقرير""",
}
UNSPACED = ("Chinese", "Japanese")
RIGHT_TO_LEFT = ("Arabic",)
OTHER_SCRIPT = "other script"
UNKNOWN_TO_THE_LINE_READER = ("Russian", "Greek", "Arabic", OTHER_SCRIPT)


class Writer:
    def __init__(self, language: str, rng: random.Random) -> None:
        self._words, self._rng = VOCABULARIES[language].split(), rng
        self._space, self._stop = ("", "。") if language in UNSPACED else (" ", ".")

    def amount(self) -> str:
        return f"{self._rng.randrange(10 ** self._rng.randint(3, 7)) / 100:,.2f}"

    def date(self) -> str:
        return f"{self._rng.randint(1, 28):02}.{self._rng.randint(1, 12):02}.2026"

    def code(self) -> str:
        return f"{self._rng.choice(['INV', 'PAY', 'RE'])}-{self._rng.randrange(99_999):05}"

    def count(self) -> str:
        return str(self._rng.randint(1, 15))

    def phrase(self, least: int, most: int) -> str:
        text = self._space.join(self._rng.choices(self._words, k=self._rng.randint(least, most)))
        return text[0].upper() + text[1:]

    def sentence(self) -> str:
        number = self._rng.choice([self.amount, self.date, self.code, self.count, str])()
        parts = [self.phrase(3, 9), number, self.phrase(2, 7).lower()]
        return self._space.join(filter(None, parts)) + self._stop

    def paragraph(self) -> str:
        return self._space.join(self.sentence() for _ in range(self._rng.randint(2, 4)))
