import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadFeature;
import java.io.IOException;
import java.time.DateTimeException;
import java.time.LocalDate;
import java.time.OffsetDateTime;

/** The few values of a rental or usage event that the job needs. Flink treats it as a POJO. */
public final class Event {
    static final long FNV_START = 0xcbf29ce484222325L;
    static final long FNV_PRIME = 0x100000001b3L;
    static final JsonFactory JSON =
            JsonFactory.builder().enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER).build();
    private static final int SECONDS_A_DAY = 86_400;

    public String subscriber;
    public long id;
    public int day;
    public double money;
    public boolean purchase;
    public boolean used;

    /** Streams through the JSON without building a tree. Returns null for a bad record. */
    public static Event decode(byte[] json, boolean rental) {
        try (JsonParser parser = JSON.createParser(json)) {
            return parser.nextToken() == JsonToken.START_OBJECT ? read(parser, rental) : null;
        } catch (IOException | DateTimeException bad) {
            return null;
        }
    }

    private static Event read(JsonParser parser, boolean rental) throws IOException {
        Event event = new Event();
        String kind = "";
        boolean counts = true;
        for (String name; (name = parser.nextFieldName()) != null; ) {
            parser.nextToken();
            switch (name) {
                case "subscriber_id" -> event.subscriber = parser.getText();
                case "time" -> event.day = day(parser);
                case "event_id" -> event.id = hash(parser);
                case "price", "amount" -> event.money = parser.getDoubleValue();
                case "kind" -> kind = parser.getText();
                case "quantity" -> counts &= parser.getDoubleValue() > 0;
                case "direction" -> counts &= parser.getTextLength() != "in".length();
                default -> parser.skipChildren();
            }
        }
        boolean recharge = kind.equals("recharge");
        event.id += kind.hashCode();
        event.purchase = rental || recharge;
        event.used = counts && !recharge;
        return event.subscriber == null || event.day == 0 || event.money < 0 ? null : event;
    }

    /** A UTC time gives its date by its digits, at a fraction of the cost of a general parser. */
    static int day(JsonParser parser) throws IOException {
        if (parser.currentToken().isNumeric()) {
            return (int) (parser.getLongValue() / SECONDS_A_DAY);
        }
        char[] text = parser.getTextCharacters();
        int at = parser.getTextOffset();
        int length = parser.getTextLength();
        if (length < 20 || text[at + length - 1] != 'Z') {
            return (int) (OffsetDateTime.parse(parser.getText()).toEpochSecond() / SECONDS_A_DAY);
        }
        int year = 100 * twoDigits(text, at) + twoDigits(text, at + 2);
        return (int) LocalDate.of(year, twoDigits(text, at + 5), twoDigits(text, at + 8)).toEpochDay();
    }

    private static int twoDigits(char[] text, int at) {
        return 10 * (text[at] - '0') + text[at + 1] - '0';
    }

    /** 64-bit FNV-1a, straight from the parser's buffer. */
    static long hash(JsonParser parser) throws IOException {
        char[] text = parser.getTextCharacters();
        long hash = FNV_START;
        for (int at = parser.getTextOffset(), end = at + parser.getTextLength(); at < end; at++) {
            hash = (hash ^ text[at]) * FNV_PRIME;
        }
        return hash;
    }
}
