import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.time.DateTimeException;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.util.Utf8;

/** Reads the feeds of source_feeds.py with no tree or generic record. Returns null for what does not count. */
final class SourceEvents {
    private static final int REGISTRY_PREFIX = 5;
    private static final int RECHARGE = 3;
    private static final long MILLISECONDS_A_DAY = 86_400_000;

    private final Utf8 text = new Utf8();
    private BinaryDecoder decoder;

    Event fromAvro(byte[] value) throws IOException {
        decoder = DecoderFactory.get().binaryDecoder(value, REGISTRY_PREFIX, value.length - REGISTRY_PREFIX, decoder);
        Event event = new Event();
        event.subscriber = decoder.readString(text).toString();
        event.day = (int) (decoder.readLong() / MILLISECONDS_A_DAY);
        byte[] id = decoder.readString(text).getBytes();
        event.id = Event.FNV_START;
        for (int at = 0; at < text.getByteLength(); at++) {
            event.id = (event.id ^ id[at]) * Event.FNV_PRIME;
        }
        int kind = decoder.readEnum();
        boolean outgoing = decoder.readEnum() == 0;
        event.id += kind;
        event.purchase = kind == RECHARGE;
        event.used = decoder.readLong() > 0 && outgoing && !event.purchase;
        event.money = decoder.readIndex() == 0 ? 0 : decoder.readDouble();
        return event;
    }

    static Event fromNestedJson(byte[] json) {
        try (JsonParser parser = Event.JSON.createParser(json)) {
            return parser.nextToken() == JsonToken.START_OBJECT ? read(parser) : null;
        } catch (IOException | DateTimeException bad) {
            return null;
        }
    }

    /** No two of the inner objects share a key, so the outer keys are not compared. */
    private static Event read(JsonParser parser) throws IOException {
        Event event = new Event();
        String type = "";
        boolean counts = true;
        boolean succeeded = false;
        while (parser.nextFieldName() != null && parser.nextToken() == JsonToken.START_OBJECT) {
            for (String name; (name = parser.nextFieldName()) != null; ) {
                parser.nextToken();
                switch (name) {
                    case "msisdn" -> event.subscriber = parser.getText();
                    case "at" -> event.day = Event.day(parser);
                    case "id" -> event.id = Event.hash(parser);
                    case "cents" -> event.money = parser.getLongValue() / 100.0;
                    case "type" -> type = parser.getText();
                    case "units" -> counts &= parser.getLongValue() > 0;
                    case "leg" -> counts &= parser.getTextCharacters()[parser.getTextOffset() + 1] != 'T';
                    case "code" -> succeeded = parser.getIntValue() == 0;
                    default -> parser.skipChildren();
                }
            }
        }
        event.id += type.hashCode();
        event.purchase = type.equals("TOPUP");
        event.used = counts && !event.purchase;
        return succeeded && event.subscriber != null && event.day != 0 ? event : null;
    }
}
